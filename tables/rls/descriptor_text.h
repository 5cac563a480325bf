// A descriptor as the statistics show it: "account=acme path=/search".
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "tables/rls/request.h"

namespace sluice {

struct RlsMatch;

// Whether the key's name suggests that its values are secret, as `api_key` and `x-auth-token` do.
bool names_credential(std::string_view key);
// Whether it is the value of an Authorization header, or a JSON Web Token.
bool looks_like_credential(std::string_view value);

// It is cut short if it must be. A value that looks like a credential is shown as its digest, and one that shares its
// counter with others as their pattern.
class DescriptorText {
 public:
  DescriptorText(std::span<const RlsEntry> entries, const RlsMatch& match);

  [[nodiscard]] std::string_view text() const { return {bytes_.data(), size_}; }

 private:
  void append(std::string_view text) { size_ += text.copy(bytes_.data() + size_, bytes_.size() - size_); }

  std::array<char, 96> bytes_;
  size_t size_ = 0;
};

}  // namespace sluice
