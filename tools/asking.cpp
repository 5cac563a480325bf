#include "tools/asking.h"

#include <fmt/core.h>

#include <stdexcept>

#include "io/base/text.h"
#include "tables/read_integer.h"

namespace sluice {

void AskingOptions::add_arguments(std::vector<Argument>& arguments) {
  arguments.insert(arguments.end(), {
                                        servers.argument(),
                                        {"--transport", &transport, "How to reach it", "NAME", false, {"udp", "tcp"}},
                                        timeout_argument(),
                                        {"--on-split",
                                         &on_split,
                                         "What to do with a group whose subscriptions live on different servers",
                                         "NAME",
                                         false,
                                         {"refuse", "first-home"}},
                                    });
}

Argument AskingOptions::timeout_argument() {
  return {"--timeout", &timeout_seconds, "How long to wait for an answer", "SECONDS"};
}

Argument AskingOptions::on_silence_argument() {
  return {"--on-silence", &on_silence, "What to do if no server answers", "NAME", false, {"fail", "admit"}};
}

std::chrono::milliseconds AskingOptions::timeout() const {
  if (timeout_seconds == 0) throw std::invalid_argument("--timeout must be more than 0");
  return std::chrono::ceil<std::chrono::milliseconds>(duration_of(timeout_seconds, "--timeout"));
}

Client AskingOptions::make_client() const {
  return Client({.servers = servers.addresses(),
                 .transport = transport == "tcp" ? Transport::tcp : Transport::udp,
                 .on_silence = on_silence == "admit" ? OnSilence::admit : OnSilence::deny,
                 .deadline = timeout(),
                 .on_split_group = on_split == "refuse" ? OnSplitGroup::refuse : OnSplitGroup::first_home});
}

std::vector<Argument> NamedChecks::arguments() {
  return {
      {"POLICY", &policy, "`sluice policies` lists them"},
      {"SUBSCRIPTION", &subscription, "The tenant"},
      {"RESOURCE", &resource, "Without it, only the subscription's bucket is used"},
      {.name = "--and",
       .target = &others,
       .help = "Another check, which goes through together with the first or not at all. Repeat it for up to 15 checks",
       .value_name = "POLICY SUBSCRIPTION [RESOURCE [COST]]",
       .value_count = 2,
       .optional_value_count = 2},
      {"--region", &region, "The server's own if left out", "REGION"},
  };
}

std::vector<Check> NamedChecks::checks(Operation operation, uint64_t cost) const {
  if (!policy || !subscription) throw std::invalid_argument("give POLICY SUBSCRIPTION [RESOURCE]");
  if (others.size() >= kMaxGroupSize)
    throw std::invalid_argument("a group has at most 15 checks, so give --and at most 14 times");
  std::vector<Check> all{{*policy, *subscription, resource ? *resource : std::string_view{}, region, cost, operation}};
  for (const std::vector<std::string>& words : others) {
    Check check{words[0], words[1], words.size() > 2 ? words[2] : std::string_view{}, region, cost, operation};
    if (words.size() > 3 && !words[3].empty() && !read_integer(words[3], check.cost)) {
      throw std::invalid_argument("the COST of --and must be a whole number, and is " + in_quotes(words[3]));
    }
    if (cost == 0) check.cost = 0;
    all.push_back(check);
  }
  if (all.size() > 1) all.front().group_size = all.size();
  return all;
}

RoutedAnswer ask_checks(Client& client, std::span<const Check> checks) {
  std::vector<Answer> answers(checks.size());
  client.decide(checks, answers);
  const size_t deciding = group_answer(answers).deciding_check;
  RoutedAnswer result{.answer = answers[deciding], .policy = std::string(checks[deciding].policy)};
  for (size_t at = 0; at < checks.size(); ++at) {
    result.checks.push_back({.answer = answers[at],
                             .policy = std::string(checks[at].policy),
                             .subscription = std::string(checks[at].subscription),
                             .resource = std::string(checks[at].resource)});
  }
  require_verdict(result, client);
  return result;
}

void throw_no_answer(const std::string& trouble) {
  const bool lacks_leader = trouble.find("cannot reach a leader") != std::string::npos;
  throw std::runtime_error(
      "no answer from " + trouble +
      (lacks_leader ? "; see `sluice cluster status`" : "; start `sluice serve`, or give its native port to --server"));
}

void require_verdict(const RoutedAnswer& result, const Client& client) {
  const Fault fault = result.answer.fault;
  if (result.answer.verdict != Verdict::error) return;
  const std::string trouble = printable(client.last_error());
  if (fault == Fault::none) throw std::runtime_error(trouble);
  if (fault == Fault::no_answer) throw_no_answer(trouble);
  throw std::runtime_error(fmt::format("{}{}{}",
                                       result.checks.size() > 1 ? "under " + in_quotes(result.policy) + ": " : "",
                                       describe(fault), fault == Fault::needs_acquire ? ", as `sluice run` does" : ""));
}

std::string verdict_in_words(const Answer& answer) {
  constexpr std::string_view kLevels[] = {"", " by the resource", " by the subscription", " by both levels"};
  std::string words = fmt::format("{}{}", name_of(answer.verdict), kLevels[answer.refused_by % std::size(kLevels)]);
  if (answer.verdict == Verdict::throttled) {
    words += fmt::format(", retry in {}.{:03} s", answer.retry_after_ms / 1000, answer.retry_after_ms % 1000);
  }
  return words;
}

}  // namespace sluice
