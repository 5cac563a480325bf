// `sluice check --rls` and `sluice refund --rls`. Their words and their --and are not shaped like those that name
// policies, so they are commands of their own, which stand in for the usual two when the line has --rls.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sluice/check.h"
#include "tools/command.h"

namespace sluice {

bool has_rls_flag(std::span<char* const> words);
// Turns `--rls --help` into a request for help alone. The parser would take --help for the domain.
void let_help_replace_rls_flag(std::span<char*> words);

Command rls_check_command();
Command rls_refund_command();

// The usual commands have these too, so that their help shows them.
struct RlsArguments {
  std::vector<std::vector<std::string>> uses;  // of --rls: a domain, and then entries
  std::optional<std::string> folder;
  bool merges_domains = false;

  void add_to(std::vector<Argument>& arguments, Operation operation);
};

}  // namespace sluice
