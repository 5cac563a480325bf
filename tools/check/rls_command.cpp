#include "tools/check/rls_command.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "io/base/text.h"
#include "io/config/rls/reader.h"
#include "io/protocol/http/json.h"
#include "tools/check/rls_report.h"
#include "tools/check/waiting.h"

namespace sluice {
namespace {

struct RlsCheckOptions {
  Operation operation = Operation::charge;
  RlsArguments rls;
  std::vector<std::string> later_entries;  // of the first descriptor, which another option parts from --rls
  std::vector<std::vector<std::string>> others;
  uint64_t cost = 1;
  AskingOptions server;
  double wait_seconds = 0;
  bool json = false;
};

void add_entries(std::span<const std::string> words, std::vector<RlsEntry>& entries) {
  if (!words.empty() && words.back().empty()) words = words.first(words.size() - 1);  // CLI11 ends a list with one
  for (const std::string_view word : words) {
    const size_t equals = word.find('=');
    if (equals == std::string_view::npos || equals == 0) {
      throw std::invalid_argument(in_quotes(word) + " is not KEY=VALUE; for an empty value, write KEY=");
    }
    entries.push_back({word.substr(0, equals), word.substr(equals + 1)});
  }
}

RlsCall call_in(const RlsCheckOptions& options) {
  if (options.rls.uses.size() != 1)
    throw std::invalid_argument("give --rls once, and --and for each further descriptor");
  const std::span<const std::string> first = options.rls.uses.front();
  RlsCall call{.domain = first.front(), .hits = options.cost, .is_refund = options.operation == Operation::refund};
  add_entries(first.subspan(1), call.descriptors.emplace_back());
  add_entries(options.later_entries, call.descriptors.back());
  for (const std::vector<std::string>& words : options.others) add_entries(words, call.descriptors.emplace_back());
  if (call.domain.empty() || std::ranges::any_of(call.descriptors, &std::vector<RlsEntry>::empty)) {
    throw std::invalid_argument("give --rls DOMAIN KEY=VALUE..., and --and KEY=VALUE... for each further descriptor");
  }
  return call;
}

RlsAnswer ask_files(const RlsCall& call, const RlsCheckOptions& options) {
  if (!options.server.servers.given.empty()) {
    throw std::invalid_argument("--rls-config asks the files and no server, so give either it or --server");
  }
  return ask_rules(call, *load_rls({*options.rls.folder, options.rls.merges_domains}).configuration);
}

std::optional<RlsAnswer> ask_server_until_admitted(const RlsCall& call, const RlsCheckOptions& options) {
  if (options.rls.merges_domains) throw std::invalid_argument("--rls-merge-domains goes with --rls-config");
  const Waiting waiting(options.wait_seconds);
  for (;;) {
    std::optional<RlsAnswer> answer = ask_server(call, options.server);
    if (!answer || !waiting.sleep_out(answer->outcome().verdict, answer->outcome().retry_after_ms)) return answer;
  }
}

void print_silence(bool as_json) {
  const auto write_members = [](JsonWriter& json) {
    write_verdict_members(json, Verdict::admitted, 0);
    json.member("answered", false);
  };
  fmt::print("{}\n", as_json ? json_object(write_members) : "admitted without an answer");
}

int run(const RlsCheckOptions& options) {
  const RlsCall call = call_in(options);
  const bool is_from_files = options.rls.folder.has_value();
  const std::optional<RlsAnswer> answer =
      is_from_files ? ask_files(call, options) : ask_server_until_admitted(call, options);
  if (!answer) {
    print_silence(options.json);
    return kExitSuccess;
  }
  options.json ? print_rls_json(call, *answer, is_from_files) : print_rls_text(call, *answer, is_from_files);
  return answer->has_flag(wire::kRlsIsOver) ? kExitNotAdmitted : kExitSuccess;
}

Command command_for(Operation operation, std::string name, std::string summary) {
  const auto options = std::make_shared<RlsCheckOptions>(RlsCheckOptions{operation});
  std::vector<Argument> arguments;
  options->rls.add_to(arguments, operation);
  arguments.insert(arguments.end(),
                   {
                       {"ENTRY", &options->later_entries, "More entries of the first descriptor", "KEY=VALUE"},
                       {.name = "--and",
                        .target = &options->others,
                        .help = "Another descriptor of the same request",
                        .value_name = "KEY=VALUE...",
                        .optional_value_count = kMaxRlsEntries},
                       {"--cost", &options->cost, "Hits for each descriptor; 0 only looks", "N"},
                       {"--json", &options->json, "Print one JSON object"},
                   });
  AskingOptions& server = options->server;
  arguments.insert(
      arguments.end(),
      {
          {"--server", &server.servers.given,
           "The server's native port, or unix:PATH; 127.0.0.1 on its default port if left out", "HOST:PORT"},
          {"--transport", &server.transport, "It has no effect: --rls always uses a stream", "NAME"},
          server.timeout_argument(),
      });
  if (operation == Operation::charge) {
    arguments.push_back({"--wait", &options->wait_seconds, "Sleep out refusals for up to this long", "SECONDS"});
    arguments.push_back(server.on_silence_argument());
  }
  return {std::move(name), std::move(summary), std::move(arguments), [options] { return run(*options); }};
}

}  // namespace

void RlsArguments::add_to(std::vector<Argument>& arguments, Operation operation) {
  arguments.push_back({.name = "--rls",
                       .target = &uses,
                       .help =
                           "Ask by the rules of Envoy's rate-limit service, over TCP, and say which rule matched or "
                           "why none did. Each --and KEY=VALUE... is then another descriptor",
                       .value_name = "DOMAIN KEY=VALUE...",
                       .optional_value_count = kMaxRlsEntries + 1});
  if (operation != Operation::charge) return;
  arguments.push_back({"--rls-config", &folder, "With --rls, ask these YAML files and no server", "DIR"});
  arguments.push_back({"--rls-merge-domains", &merges_domains, "With --rls-config, let files share a domain"});
}

bool has_rls_flag(std::span<char* const> words) {
  return std::any_of(words.begin(), std::find(words.begin(), words.end(), std::string_view("--")),
                     [](std::string_view word) { return word == "--rls" || word.starts_with("--rls="); });
}

void let_help_replace_rls_flag(std::span<char*> words) {
  const auto end = std::find(words.begin(), words.end(), std::string_view("--"));
  const auto flag = std::adjacent_find(words.begin(), end, [](std::string_view word, std::string_view next) {
    return word == "--rls" && (next == "--help" || next == "-h");
  });
  if (flag != end) flag[0] = flag[1];
}

Command rls_check_command() {
  return command_for(Operation::charge, "check",
                     "Ask as Envoy would; exit 0 if it is admitted, 1 if it is over a limit");
}

Command rls_refund_command() { return command_for(Operation::refund, "refund", "Give hits back, as negative hits"); }

}  // namespace sluice
