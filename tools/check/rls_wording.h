#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/check/rls_call.h"

namespace sluice {

// One descriptor's explanation in words. Each is safe for a terminal, and is empty where it does not apply.
class RlsWording {
 public:
  RlsWording(const RlsCall& call, const RlsAnswer& answer, size_t index);

  [[nodiscard]] std::string descriptor() const;
  [[nodiscard]] std::string outcome() const;
  [[nodiscard]] std::string rule() const;
  [[nodiscard]] std::string limit() const;
  [[nodiscard]] std::string why_no_rule() const;
  [[nodiscard]] std::string hint() const;
  [[nodiscard]] std::vector<std::string_view> modes() const;

  // Whether a node with a limit was matched, even if another rule then replaced it.
  [[nodiscard]] bool has_rule() const;

 private:
  [[nodiscard]] std::string hint_at_near_miss() const;
  [[nodiscard]] std::string hint_at_order() const;
  [[nodiscard]] std::string where() const;
  [[nodiscard]] std::string choices(std::string_view noun) const;
  [[nodiscard]] std::string why_an_entry_is_left() const;

  const RlsCall& call_;
  const RlsAnswer& answer_;
  std::span<const RlsEntry> entries_;
  const RlsExplanation& explanation_;
  const RlsExplanation::Numbers& numbers_;
};

}  // namespace sluice
