#include "io/server/rule_files.h"

#include "io/cluster/frames.h"
#include "io/state/history_file.h"

namespace sluice {
namespace {

using cluster::get_long_text;

void put_files(cluster::FrameWriter& out, const RuleFiles& files, bool with_paths) {
  const auto put_file = [&](const std::string& path, const std::string& text) {
    out.put_text(with_paths || path.empty() ? path : "-").put_long_text(text);
  };
  put_file(files.config_path, files.config_text);
  out.put(uint8_t{files.has_shadow_flag}).put(uint8_t{files.rls_options.has_value()});
  if (!files.rls_options) return;
  const RlsSettings& settings = files.rls_options->settings;
  const RlsHeaderNames names = settings.headers.value_or(RlsHeaderNames{});
  out.put(uint8_t{files.rls_options->merges_domains}).put(uint8_t{settings.refusals_are_free});
  out.put(settings.near_limit_percent);
  out.put_text(settings.headers ? names.limit + ',' + names.remaining + ',' + names.reset : "");
  out.put(static_cast<uint32_t>(files.rls_folder.files.size()));
  for (const RlsFile& file : files.rls_folder.files) put_file(file.path, file.text);
}

// A frame's writer does the fields; its head is left out.
std::string written_by(const auto& write) {
  Buffer buffer;
  {
    cluster::FrameWriter out(buffer, cluster::FrameType::rules);
    write(out);
  }
  return std::string(buffer.view().substr(cluster::kFrameHeadBytes));
}

}  // namespace

void RuleFiles::read_config() { config_text = config_path.empty() ? "" : read_config_text(config_path); }

ConfigFile RuleFiles::parse() const {
  ConfigFile file = config_path.empty() ? default_config() : parse_config(config_text, config_path);
  if (has_shadow_flag || file.server.shadow.value_or(false)) {
    for (Policy& policy : file.configuration.limits.policies) policy.shadow = true;
    file.configuration.shadow = true;
  }
  return file;
}

uint64_t RuleFiles::digest() const {
  return hash_bytes(written_by([&](cluster::FrameWriter& out) { put_files(out, *this, false); }), 0);
}

std::string publish_rules(const RuleFiles& files, const LimitHistory& history) {
  return written_by(
      [&](cluster::FrameWriter& out) { put_files(out.put_long_text(history_as_bytes(history)), files, true); });
}

LimitHistory history_in(std::string_view published) {
  wire::Reader reader(published);
  return history_from_bytes(get_long_text(reader));
}

RuleFiles files_in(std::string_view published) {
  wire::Reader reader(published);
  get_long_text(reader);
  const auto get_flag = [&] { return reader.get<uint8_t>() != 0; };
  RuleFiles files{std::string(reader.text()), std::string(get_long_text(reader)), get_flag()};
  if (get_flag()) {
    RlsOptions& options = files.rls_options.emplace();
    options.merges_domains = get_flag();
    options.settings.refusals_are_free = get_flag();
    options.settings.near_limit_percent = reader.get<uint8_t>();
    reader.require(options.settings.near_limit_percent <= 100);
    if (const std::string_view names = reader.text(); !names.empty()) {
      options.settings.headers = parse_rls_header_names(names, "--rls-header-names");
    }
    for (auto count = reader.get<uint32_t>(); count > 0 && !reader.failed(); --count) {
      files.rls_folder.files.push_back({std::string(reader.text()), std::string(get_long_text(reader))});
    }
  }
  if (!reader.finished() || files.config_text.size() > kMaxConfigBytes) throw std::runtime_error("they are malformed");
  return files;
}

}  // namespace sluice
