// Private to this folder, for toml++ is slow to compile.
#pragma once

#include <toml++/toml.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sluice {

using Words = std::initializer_list<std::string_view>;

// Throws std::runtime_error with "FILE:LINE: cause".
[[noreturn]] void fail_at(const toml::source_region& place, std::string_view cause);

// One TOML table, read strictly. A getter gives nothing for a key that is absent, and fails for a wrong value.
class TomlSection {
 public:
  // Fails unless `node` is a table with no keys but `keys`. `title` names it in messages.
  TomlSection(const toml::node& node, std::string title, Words keys);

  void require(Words keys) const;

  [[nodiscard]] std::optional<bool> flag(std::string_view key) const;
  [[nodiscard]] std::optional<uint64_t> whole_number(std::string_view key, uint64_t least, uint64_t most) const;
  [[nodiscard]] std::optional<double> amount(std::string_view key) const;  // finite, and not negative
  [[nodiscard]] std::optional<std::string> text(std::string_view key) const;
  // The position among `choices`. Case is ignored.
  [[nodiscard]] std::optional<size_t> choice(std::string_view key, Words choices) const;
  // A lone string counts as a list of one.
  [[nodiscard]] std::vector<std::string> texts(std::string_view key) const;
  [[nodiscard]] std::optional<TomlSection> section(std::string_view key, Words keys) const;
  // Those written [[key]].
  [[nodiscard]] std::vector<TomlSection> sections(std::string_view key, Words keys) const;

  [[nodiscard]] const toml::node* find(std::string_view key) const { return table_->get(key); }
  [[nodiscard]] const toml::source_region& place() const { return table_->source(); }

  [[noreturn]] void fail(std::string_view cause) const { fail_at(place(), cause); }
  // At the key's line, if it is there.
  [[noreturn]] void fail(std::string_view key, std::string_view cause) const;

 private:
  const toml::table* table_;
  std::string title_;
};

}  // namespace sluice
