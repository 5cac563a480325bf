// What the commands that send checks have in common: `check`, `refund`, `settle` and `run`.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sluice/client.h"
#include "tools/client_options.h"
#include "tools/command.h"

namespace sluice {

// How to reach the servers.
struct AskingOptions {
  ServerList servers;
  std::string transport = "udp";
  double timeout_seconds = 2;
  std::string on_silence = "fail";
  std::string on_split = "refuse";

  // Appends --server, --transport, --timeout and --on-split.
  void add_arguments(std::vector<Argument>& arguments);
  Argument timeout_argument();
  Argument on_silence_argument();

  [[nodiscard]] Client make_client() const;
  [[nodiscard]] std::chrono::milliseconds timeout() const;
};

// The checks that a command line names: one by its positional arguments, and one more for each --and.
struct NamedChecks {
  std::optional<std::string> policy, subscription, resource;
  std::vector<std::vector<std::string>> others;
  std::string region;

  // The three positional arguments, --and and --region.
  std::vector<Argument> arguments();

  // The checks, as a group if there are several. They point into this object. `cost` is that of each check that names
  // none, and 0 makes looks of them all.
  [[nodiscard]] std::vector<Check> checks(Operation operation, uint64_t cost) const;
};

// Has the checks decided, and returns the result in the form of a route's. Throws as require_verdict() does.
RoutedAnswer ask_checks(Client& client, std::span<const Check> checks);

// Throws std::runtime_error, naming the cause and the cure, if the client's latest call gave `error`.
void require_verdict(const RoutedAnswer& result, const Client& client);

// `trouble` names the server, and what went wrong.
[[noreturn]] void throw_no_answer(const std::string& trouble);

// Whether asking again later can succeed.
constexpr bool may_pass_later(Verdict verdict) {
  return verdict == Verdict::throttled || verdict == Verdict::overloaded;
}

// "throttled by the resource, retry in 1.500 s"
std::string verdict_in_words(const Answer& answer);

}  // namespace sluice
