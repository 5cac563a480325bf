// `sluice check`, `sluice refund` and `sluice settle`.
#include <fmt/core.h>

#include <memory>

#include "io/base/text.h"
#include "tables/read_integer.h"
#include "tools/asking.h"
#include "tools/check/report.h"
#include "tools/check/rls_command.h"
#include "tools/check/waiting.h"
#include "tools/commands.h"

namespace sluice {
namespace {

struct CheckOptions {
  Operation operation = Operation::charge;
  NamedChecks named;
  std::vector<std::string> method_and_url;
  std::vector<std::string> headers;
  std::string client;
  std::optional<uint64_t> cost;
  std::string reserve = "0";
  AskingOptions server;
  double wait_seconds = 0;
  double margin_seconds = 1;
  bool json = false;
  RlsArguments rls;  // only for the help; see rls_command.h

  [[nodiscard]] bool routed() const { return !method_and_url.empty(); }
};

HttpHeader header_in(std::string_view line) {
  const size_t colon = line.find(':');
  if (colon == std::string_view::npos) throw std::invalid_argument("--header needs the form \"Name: value\"");
  std::string_view value = line.substr(colon + 1);
  while (value.starts_with(' ')) value.remove_prefix(1);
  while (value.ends_with(' ')) value.remove_suffix(1);
  return {line.substr(0, colon), value};
}

uint8_t reserve_percent_in(std::string_view text) {
  if (text.ends_with('%')) text.remove_suffix(1);
  if (uint64_t percent = 0; read_integer(text, percent) && percent <= 100) return static_cast<uint8_t>(percent);
  throw std::invalid_argument("--reserve is a whole percentage from 0 to 100, such as 20 or 20% for a fifth");
}

RoutedAnswer ask(Client& client, const CheckOptions& options, uint8_t reserve_percent) {
  if (!options.routed()) {
    std::vector<Check> checks = options.named.checks(options.operation, options.cost.value_or(1));
    for (Check& check : checks) check.reserve_percent = reserve_percent;
    return ask_checks(client, checks);
  }
  std::vector<HttpHeader> headers;
  std::transform(options.headers.begin(), options.headers.end(), std::back_inserter(headers), header_in);
  RoutedAnswer routed = client.route({.method = options.method_and_url[0],
                                      .url = options.method_and_url[1],
                                      .headers = headers,
                                      .region = options.named.region,
                                      .cost = options.cost,
                                      .refund = options.operation == Operation::refund,
                                      .client = options.client,
                                      .reserve_percent = reserve_percent});
  require_verdict(routed, client);
  return routed;
}

void require_one_form(const CheckOptions& options) {
  const NamedChecks& named = options.named;
  if (options.operation == Operation::settle) return;  // it has only one
  if (options.rls.folder || options.rls.merges_domains) {
    throw std::invalid_argument("--rls-config goes with --rls DOMAIN KEY=VALUE...");
  }
  if (options.routed() ? named.policy || options.method_and_url.size() != 2 : !named.subscription) {
    throw std::invalid_argument("give either POLICY SUBSCRIPTION [RESOURCE], or one --url METHOD URL");
  }
  if (options.routed() && !named.others.empty()) throw std::invalid_argument("--and does not go with --url");
  if (!options.routed() && !options.headers.empty()) throw std::invalid_argument("--header goes with --url");
  if (!options.routed() && !options.client.empty()) throw std::invalid_argument("--client goes with --url");
}

int run(const CheckOptions& options) {
  require_one_form(options);
  const uint8_t reserve_percent = reserve_percent_in(options.reserve);
  Client client = options.server.make_client();
  const Waiting waiting(options.wait_seconds, options.margin_seconds);
  RoutedAnswer routed = ask(client, options, reserve_percent);
  while (waiting.sleep_out(routed.answer.verdict, routed.answer.retry_after_ms))
    routed = ask(client, options, reserve_percent);
  if (!client.last_error().empty()) fmt::print(stderr, "sluice: no answer from {}\n", printable(client.last_error()));
  const Asked asked{options.operation, options.cost, options.routed(), reserve_percent};
  options.json ? print_json(routed, asked) : print_text(routed, asked);
  return routed.answer.admitted() ? kExitSuccess : kExitNotAdmitted;
}

Command command_for(Operation operation, std::string name, std::string summary) {
  const auto options = std::make_shared<CheckOptions>(CheckOptions{operation});
  std::vector<Argument> arguments = options->named.arguments();
  if (operation == Operation::settle) {
    arguments.push_back({"--cost", &options->cost, "Tokens that were used and not yet charged; 1 if left out", "N"});
  } else {
    arguments.insert(
        arguments.end(),
        {
            {"--url",
             &options->method_and_url,
             "Find the policies and the names by the server's routes",
             "METHOD URL",
             false,
             {},
             2},
            {"--header", &options->headers, "With --url, for a route that reads a header", "'NAME: VALUE'"},
            {"--client", &options->client,
             "With --url, the IP address that the request came from; this machine's if left out", "ADDRESS"},
            {"--cost", &options->cost, "Tokens: 1, or the route's, if left out; 0 only looks", "N"},
        });
    options->rls.add_to(arguments, operation);
  }
  options->server.add_arguments(arguments);
  arguments.push_back({"--json", &options->json, "Print one JSON object"});
  if (operation == Operation::charge) {
    arguments.push_back({"--reserve", &options->reserve,
                         "Leave this share of the subscription's capacity to other callers", "PERCENT"});
    arguments.push_back({"--wait", &options->wait_seconds, "Sleep out refusals for up to this long", "SECONDS"});
    arguments.push_back({"--margin", &options->margin_seconds,
                         "With --wait, sleep this much longer, as the real service's buckets refill later", "SECONDS"});
    arguments.push_back(options->server.on_silence_argument());
  }
  return {std::move(name), std::move(summary), std::move(arguments), [options] { return run(*options); }};
}

}  // namespace

Command check_command() {
  return command_for(Operation::charge, "check", "Ask whether a request may go ahead; exit 0 if it may, 1 if not");
}

Command refund_command() { return command_for(Operation::refund, "refund", "Give tokens back"); }

Command settle_command() {
  return command_for(Operation::settle, "settle", "Charge a cost that is known only afterwards; it is never refused");
}

}  // namespace sluice
