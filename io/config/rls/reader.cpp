#include "io/config/rls/reader.h"

#include <fmt/core.h>

#include <map>
#include <stdexcept>

#include "io/config/rls/idle_rules.h"
#include "io/config/rls/limits.h"
#include "io/config/rls/node_section.h"

namespace sluice {
namespace {

// The position of each node in its list, by its key and value.
using Siblings = std::map<std::pair<std::string, std::string>, size_t>;

std::string folder_part_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

std::string short_place(const YamlSource& source, uint32_t line) {
  return source.place(line).substr(source.path.rfind('/') + 1);
}

void refuse_other_kinds_of_file(const YamlDocument& document, const YamlSource& source) {
  const YamlValue& root = document.values.front();
  if (root.kind == YamlValue::Kind::null && document.next_document_line != 0) {
    fail_at_line(source.path, document.next_document_line,
                 "only a file's first YAML document is read, and it is empty; leave at most one --- above this line");
  }
  if (root.kind != YamlValue::Kind::mapping) {
    fail_at_line(
        source.path, root.line,
        fmt::format(R"({}, and should start with "domain: NAME"; every file of the folder is read, unless its )"
                    "name starts with a dot",
                    root.kind == YamlValue::Kind::null ? "the file is empty" : "the file is no YAML mapping"));
  }
  for (const YamlField& field : fields_of(root, source)) {
    if (field.key->text != "apiVersion" && field.key->text != "kind") continue;
    fail_at_line(source.path, field.key->line,
                 "this is a Kubernetes manifest; give the folder where the ConfigMap is mounted, or save each entry of "
                 "its data as a file");
  }
}

class FolderReader {
 public:
  FolderReader(const RlsOptions& options, RlsWarnings& warnings) : options_(options), warnings_(warnings) {}

  void read(const RlsFile& file) {
    const YamlDocument document = parse_yaml(file, size_);
    const YamlSource source{file.path, kRlsShapes, warnings_};
    refuse_other_kinds_of_file(document, source);
    const YamlSection top(document.values.front(), kRlsFileShape, source);
    const KnownDomain& known = find_or_add_domain(top, source);
    read_descriptors(top, source, 1, domains[known.index].descriptors, siblings_by_domain_[known.index]);
    if (document.next_document_line == 0) return;
    warnings_.add(source.place(document.next_document_line),
                  "only a file's first YAML document is read, so the rest has no effect; give each domain a file");
  }

  std::vector<RlsDomain> domains;

 private:
  struct KnownDomain {
    size_t index;
    std::string place;
  };

  const KnownDomain& find_or_add_domain(const YamlSection& top, const YamlSource& source) {
    const std::string name = top.text("domain");
    if (name.empty()) top.fail("domain", R"(the file needs a domain, as in "domain: shop")");
    const auto [found, is_new] =
        known_.try_emplace(name, KnownDomain{domains.size(), short_place(source, top.line_of("domain"))});
    if (!is_new && !options_.merges_domains) {
      top.fail("domain", fmt::format(R"(the domain "{:.80}" is also at {}; remove one of the files, or give )"
                                     "--rls-merge-domains to join them",
                                     name, found->second.place));
    }
    if (known_.size() > kMaxRlsDomains) {
      top.fail("domain",
               fmt::format("there are more than {} domains; share them among several servers", kMaxRlsDomains));
    }
    if (is_new) domains.push_back({name});
    return found->second;
  }

  void read_descriptors(const YamlSection& parent, const YamlSource& source, size_t depth, std::vector<RlsNode>& nodes,
                        Siblings& siblings) {
    const std::span<const YamlValue* const> items = parent.list("descriptors");
    if (!items.empty() && depth > kMaxRlsDepth) {
      parent.fail("descriptors", fmt::format("descriptors are nested more than {} deep; flatten them", kMaxRlsDepth));
    }
    if (nodes.empty()) nodes.reserve(std::min<size_t>(items.size(), kMaxRlsNodes));
    for (const YamlValue* const item : items) {
      if (++node_count_ > kMaxRlsNodes) {
        fail_at_line(source.path, item->line,
                     fmt::format("there are more than {} descriptors; one without a value counts each value alone",
                                 with_commas(kMaxRlsNodes)));
      }
      const YamlSection section(*item, kRlsNodeShape, source);
      RlsNode node = read_rls_node(section, source, options_.settings);
      node.place = short_place(source, item->line);
      if (const auto [twin, is_new] = siblings.try_emplace({node.key, node.value}, nodes.size()); !is_new) {
        fail_at_line(source.path, item->line,
                     fmt::format(R"(the key "{:.80}" with {} is also at {}; join the two descriptors, or remove one)",
                                 node.key, node.value.empty() ? "no value" : fmt::format(R"("{:.80}")", node.value),
                                 nodes[twin->second].place));
      }
      Siblings children;
      read_descriptors(section, source, depth + 1, node.children, children);
      nodes.push_back(std::move(node));
    }
  }

  const RlsOptions& options_;
  RlsWarnings& warnings_;
  YamlSize size_;
  uint64_t node_count_ = 0;
  std::map<std::string, KnownDomain> known_;
  std::map<size_t, Siblings> siblings_by_domain_;  // kept, since a later file may add to a domain
};

}  // namespace

LoadedRls parse_rls_folder(const RlsFolder& folder, const RlsOptions& options) {
  if (!folder.fault.empty()) throw std::runtime_error(printable(folder.fault));
  RlsWarnings warnings;
  for (const std::string& path : folder.subfolders) {
    warnings.add(path, "a subfolder is not read; move up any rules that it holds");
  }
  FolderReader reader(options, warnings);
  for (const RlsFile& file : folder.files) reader.read(file);
  for (const RlsDomain& domain : reader.domains) {
    warn_of_idle_rules(domain, folder_part_of(folder.files.front().path), warnings);
  }
  return {std::make_shared<const RlsConfiguration>(RlsConfiguration{std::move(reader.domains), options.settings}),
          warnings.lines()};
}

}  // namespace sluice
