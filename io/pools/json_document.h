// The destructor of nlohmann's values allocates, unless they are empty, and so ends the process when memory has run
// out. The server therefore holds them in a JsonDocument, and changes them in ways that destroy only empty values.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace sluice::pools {

class JsonDocument {
 public:
  // Throws a Refusal unless the text is a JSON object, or blank, which counts as an empty one.
  explicit JsonDocument(std::string_view text);

  nlohmann::json& operator*() const { return *root_; }
  nlohmann::json* operator->() const { return root_.get(); }

 private:
  std::unique_ptr<nlohmann::json, void (*)(nlohmann::json*)> root_;
};

[[noreturn]] void refuse_content(const std::string& cause);

// Empties an object or an array, from its leaves up, without allocating.
void take_apart(nlohmann::json& value) noexcept;
void erase_member(nlohmann::json& object, const std::string& name);
// Applies a JSON merge patch (RFC 7396). It moves values out of `patch`, which is then of no further use.
void merge_patch(nlohmann::json& target, nlohmann::json& patch);

}  // namespace sluice::pools
