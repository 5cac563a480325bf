// `sluice check` and `sluice refund`.
#include <fmt/core.h>

#include <memory>
#include <thread>

#include "io/base/json_writer.h"
#include "io/base/text.h"
#include "io/protocol/http/json.h"
#include "sluice/client.h"
#include "tools/client_options.h"
#include "tools/commands.h"

namespace sluice {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr milliseconds kOverloadedPause(100);

struct CheckOptions {
  Operation operation = Operation::charge;
  std::optional<std::string> policy, subscription, resource;
  std::vector<std::string> method_and_url;
  std::vector<std::string> headers;
  std::optional<uint64_t> cost;
  std::string region;
  ServerList servers;
  std::string transport = "udp";
  double timeout_seconds = 2;
  std::string on_silence = "fail";
  double wait_seconds = 0;
  bool json = false;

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

RoutedAnswer ask(Client& client, const CheckOptions& options) {
  if (options.routed()) {
    std::vector<HttpHeader> headers;
    std::transform(options.headers.begin(), options.headers.end(), std::back_inserter(headers), header_in);
    return client.route({.method = options.method_and_url[0],
                         .url = options.method_and_url[1],
                         .headers = headers,
                         .region = options.region,
                         .cost = options.cost,
                         .refund = options.operation == Operation::refund});
  }
  const std::string resource = options.resource.value_or("");
  return {client.decide(
      {*options.policy, *options.subscription, resource, options.region, options.cost.value_or(1), options.operation})};
}

// After a refusal, sleeps and asks again, but only if the sleep would end within --wait.
RoutedAnswer ask_until_admitted(Client& client, const CheckOptions& options) {
  const Clock::time_point give_up_at = Clock::now() + duration_of(options.wait_seconds, "--wait");
  for (;;) {
    RoutedAnswer routed = ask(client, options);
    const Verdict verdict = routed.answer.verdict;
    const milliseconds pause =
        verdict == Verdict::throttled ? milliseconds(routed.answer.retry_after_ms) : kOverloadedPause;
    const bool may_pass = verdict == Verdict::throttled || verdict == Verdict::overloaded;
    if (!may_pass || Clock::now() + pause > give_up_at) return routed;
    std::this_thread::sleep_for(pause);
  }
}

void print_json(const RoutedAnswer& routed, const CheckOptions& options) {
  const auto write_members = [&](JsonWriter& json) {
    write_answer_members(json, routed.answer);
    if (routed.answer.fault == Fault::no_answer) {
      json.member("answered", false);
    } else if (options.routed()) {
      json.member("matched", routed.matched);
      json.member("route", routed.route);
      json.member("policy", routed.policy);
      json.member("subscription", routed.subscription);
      json.member("resource", routed.resource);
      json.member("override", routed.overridden);
      json.member("shadow", routed.shadow);
    }
  };
  fmt::print("{}\n", json_object(write_members, JsonEscapes::ascii));
}

std::string sentence_for(const RoutedAnswer& routed, const CheckOptions& options) {
  constexpr std::string_view kLevels[] = {"", " by the resource", " by the subscription", " by both levels"};
  const Answer& answer = routed.answer;
  if (answer.fault == Fault::no_answer) return "admitted without an answer";
  if (options.routed() && !routed.matched)
    return answer.admitted() ? "admitted: no route matches" : "denied: no route matches";

  std::string sentence = fmt::format("{}{}", name_of(answer.verdict), kLevels[answer.refused_by % std::size(kLevels)]);
  if (answer.admitted() && options.operation == Operation::refund) sentence = "refunded";
  if (options.cost == 0) sentence = "nothing changed";
  if (answer.verdict == Verdict::throttled) {
    sentence += fmt::format(", retry in {}.{:03} s", answer.retry_after_ms / 1000, answer.retry_after_ms % 1000);
  }
  std::string_view joint = "; tokens left:";
  for (const auto& [name, level] : {std::pair{"resource", answer.resource}, {"subscription", answer.subscription}}) {
    if (level.remaining >= 0) sentence += fmt::format("{} {} {}", std::exchange(joint, ","), name, level.remaining);
  }
  return sentence;
}

void print_text(const RoutedAnswer& routed, const CheckOptions& options) {
  fmt::print("{}\n", sentence_for(routed, options));
  if (!routed.matched) return;
  fmt::print("  route         {}\n  policy        {}{}\n  subscription  {}\n", printable(routed.route),
             printable(routed.policy), routed.shadow ? " (in shadow)" : "", printable(routed.subscription));
  if (!routed.resource.empty()) fmt::print("  resource      {}\n", printable(routed.resource));
  fmt::print("  override      {}\n", routed.overridden ? "this subscription's own limits apply" : "none");
}

int run(const CheckOptions& options) {
  if (options.routed() ? options.policy || options.method_and_url.size() != 2 : !options.subscription) {
    throw std::invalid_argument("give either POLICY SUBSCRIPTION [RESOURCE], or one --url METHOD URL");
  }
  if (!options.routed() && !options.headers.empty()) throw std::invalid_argument("--header goes with --url");
  if (options.timeout_seconds == 0) throw std::invalid_argument("--timeout must be more than 0");
  Client client({.servers = options.servers.addresses(),
                 .transport = options.transport == "tcp" ? Transport::tcp : Transport::udp,
                 .on_silence = options.on_silence == "admit" ? OnSilence::admit : OnSilence::deny,
                 .deadline = std::chrono::ceil<milliseconds>(duration_of(options.timeout_seconds, "--timeout"))});
  const RoutedAnswer routed = ask_until_admitted(client, options);
  const Answer& answer = routed.answer;
  const std::string trouble = printable(client.last_error());
  if (answer.verdict == Verdict::error) {
    if (answer.fault == Fault::no_answer) {
      throw std::runtime_error("no answer from " + trouble +
                               "; start `sluice serve`, or give its native port to --server");
    }
    throw std::runtime_error(answer.fault == Fault::none ? trouble : std::string(describe(answer.fault)));
  }
  if (!trouble.empty()) fmt::print(stderr, "sluice: no answer from {}\n", trouble);
  options.json ? print_json(routed, options) : print_text(routed, options);
  return answer.admitted() ? kExitSuccess : kExitNotAdmitted;
}

Command command_for(Operation operation, std::string name, std::string summary) {
  const auto options = std::make_shared<CheckOptions>(CheckOptions{operation});
  Command command{std::move(name),
                  std::move(summary),
                  {
                      {"POLICY", &options->policy, "`sluice policies` lists them"},
                      {"SUBSCRIPTION", &options->subscription, "The tenant"},
                      {"RESOURCE", &options->resource, "Without it, only the subscription's bucket is used"},
                      {"--url",
                       &options->method_and_url,
                       "Find the policy and the names by the server's routes",
                       "METHOD URL",
                       false,
                       {},
                       2},
                      {"--header", &options->headers, "With --url, for a route that takes the tenant from a header",
                       "'NAME: VALUE'"},
                      {"--cost", &options->cost, "Tokens: 1, or the route's, if left out; 0 only looks", "N"},
                      {"--region", &options->region, "The server's own if left out", "REGION"},
                      options->servers.argument(),
                      {"--transport", &options->transport, "How to reach it", "NAME", false, {"udp", "tcp"}},
                      {"--timeout", &options->timeout_seconds, "How long to wait for an answer", "SECONDS"},
                      {"--json", &options->json, "Print one JSON object"},
                  },
                  [options] { return run(*options); }};
  if (operation == Operation::charge) {
    command.arguments.push_back(
        {"--wait", &options->wait_seconds, "Sleep out refusals for up to this long", "SECONDS"});
    command.arguments.push_back(
        {"--on-silence", &options->on_silence, "What to do if no server answers", "NAME", false, {"fail", "admit"}});
  }
  return command;
}

}  // namespace

Command check_command() {
  return command_for(Operation::charge, "check", "Ask whether a request may go ahead; exit 0 if it may, 1 if not");
}

Command refund_command() { return command_for(Operation::refund, "refund", "Give tokens back"); }

}  // namespace sluice
