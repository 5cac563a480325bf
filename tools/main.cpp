#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdio>

#include "io/base/text.h"
#include "tables/read_integer.h"
#include "tools/check/rls_command.h"
#include "tools/commands.h"
#include "tools/report/output_file.h"

namespace sluice {
namespace {

template <class Value>
CLI::Option* add_option(CLI::App& app, const Argument& argument, Value& value) {
  return app.add_option(argument.name, value, argument.help)->capture_default_str();
}

CLI::Option* add_option(CLI::App& app, const Argument& argument, bool& value) {
  return app.add_flag(argument.name, value, argument.help);
}

template <class Value>
CLI::Option* add_option(CLI::App& app, const Argument& argument, std::optional<Value>& value) {
  return app.add_option_function<Value>(
      argument.name, [&value](const Value& given) { value = given; }, argument.help);
}

CLI::Option* add_option(CLI::App& app, const Argument& argument, std::vector<std::string>& values) {
  CLI::Option* option = app.add_option(argument.name, values, argument.help);
  return option->get_positional() ? option : option->type_size(argument.value_count)->allow_extra_args(false);
}

CLI::Option* add_option(CLI::App& app, const Argument& argument, std::vector<std::vector<std::string>>& rows) {
  const auto add_row = [&rows](const CLI::results_t& words) {
    rows.push_back(words);
    return true;
  };
  return app.add_option(argument.name, add_row, argument.help)
      ->type_size(argument.value_count, argument.value_count + argument.optional_value_count)
      ->trigger_on_parse();
}

// CLI11 would take a word such as "[ -f x ]" for a list, so another program's words are kept from it. Returns how many
// words are left for it.
int take_words_after_dashes(const std::list<Command>& commands, int argc, char** argv, int depth = 1) {
  char** const dashes = std::find(argv, argv + argc, std::string_view("--"));
  if (dashes == argv + argc) return argc;
  for (const Command& command : commands) {
    if (command.name != argv[depth]) continue;
    const auto taker = std::ranges::find_if(command.arguments, &Argument::follows_dashes);
    if (taker == command.arguments.end()) return take_words_after_dashes(command.subcommands, argc, argv, depth + 1);
    std::get<std::vector<std::string>*>(taker->target)->assign(dashes + 1, argv + argc);
    return static_cast<int>(dashes - argv);
  }
  return argc;
}

// CLI11 alone would read "-1" as 2^64 - 1, and "010" as 8.
std::string normalise_whole_number(std::string& text) {
  uint64_t number = 0;
  if (!read_integer(text, number)) {
    // Each flag has a range of its own, which its command checks.
    const bool is_digits = !text.empty() && text.find_first_not_of("0123456789") == text.npos;
    return in_quotes(text) + (is_digits ? " is too large" : " is not a whole number, written in digits alone");
  }
  text = std::to_string(number);
  return {};
}

void add_command(CLI::App& parent, const Command& command, const Command*& chosen) {
  // What follows a blank line in the summary is only for the command's own help.
  const size_t blank_line = command.summary.find("\n\n");
  CLI::App& app = *parent.add_subcommand(command.name, command.summary.substr(0, blank_line));
  if (blank_line != std::string::npos) app.footer(command.summary.substr(blank_line + 2));
  for (const Argument& argument : command.arguments) {
    CLI::Option* option = std::visit([&](auto* value) { return add_option(app, argument, *value); }, argument.target);
    option->required(argument.required);
    if (argument.follows_dashes) option->check([](const std::string&) { return "put -- before it"; })->default_str("");
    if (!argument.value_name.empty()) option->type_name(argument.value_name);
    if (!argument.choices.empty()) option->transform(CLI::IsMember(argument.choices, CLI::ignore_case));
    if (std::holds_alternative<uint64_t*>(argument.target) ||
        std::holds_alternative<std::optional<uint64_t>*>(argument.target)) {
      option->transform(CLI::Validator(normalise_whole_number, ""));
    }
  }
  for (const Command& subcommand : command.subcommands) add_command(app, subcommand, chosen);
  if (command.run) {
    app.callback([&] { chosen = &command; });
  } else {
    app.require_subcommand(1);
  }
}

int run(int argc, char** argv) {
  CLI::App app("Sluice answers admit or deny from two-level token buckets, and keeps standby pools.", "sluice");
  app.set_version_flag("--version", "sluice " SLUICE_VERSION);
  app.require_subcommand(0, 1);
  std::list<Command> commands;
  const Command* chosen = nullptr;
  const bool has_rls = has_rls_flag({argv, argv + argc});
  let_help_replace_rls_flag({argv, argv + argc});
  for (const auto make :
       {serve_command, has_rls ? rls_check_command : check_command, has_rls ? rls_refund_command : refund_command,
        settle_command, run_command, stats_command, reload_command, cluster_command, tenant_command, policies_command,
        formats_command, replay_command, load_command, pool_command, emulate_command, proxy_command}) {
    add_command(app, commands.emplace_back(make()), chosen);
  }
  try {
    app.parse(take_words_after_dashes(commands, argc, argv), argv);
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    throw std::runtime_error(std::string(error.what()) + " (see --help)");
  }
  if (chosen != nullptr) return chosen->run();
  std::fputs(app.help().c_str(), stderr);
  return kExitError;
}

// Output is buffered, so a full disk may show only now. A script must not take a cut report for a whole one.
void require_output_written() {
  OutputFile("-").flush();
  if (std::ferror(stdout) != 0) throw std::runtime_error("cannot write standard output");
}

}  // namespace
}  // namespace sluice

int main(int argc, char** argv) {
  try {
    const bool wants_output = fcntl(STDOUT_FILENO, F_GETFD) != -1;  // `>&-` asks for the exit status alone
    const int status = sluice::run(argc, argv);
    if (wants_output) sluice::require_output_written();
    return status;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sluice: %s\n", sluice::printable_message(error.what()).c_str());
    return sluice::kExitError;
  }
}
