#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "io/pools/json_document.h"

namespace sluice::emulator {

// A JSON object, read and changed by paths such as "properties.storageProfile.dataDisks.0.name". A null counts as
// absent. A value of the wrong type, at a path or on the way to it, throws the 400 that names it.
class Document {
 public:
  // Throws unless the text is a JSON object, or blank.
  explicit Document(std::string_view json = {}) : root_(json) {}

  [[nodiscard]] bool has(std::string_view path) const;
  // These give an empty text, false and 0 for what is absent.
  [[nodiscard]] std::string text(std::string_view path) const;
  [[nodiscard]] bool flag(std::string_view path) const;
  [[nodiscard]] size_t array_size(std::string_view path) const;
  // An array's elements, each as JSON.
  [[nodiscard]] std::vector<std::string> elements(std::string_view path) const;
  // Throws if it is absent or empty.
  [[nodiscard]] std::string required_text(std::string_view path) const;
  // The value as JSON, or empty. An empty path gives the whole document.
  [[nodiscard]] std::string json(std::string_view path = {}) const;

  // These make the objects on the way.
  void set(std::string_view path, std::string_view text);
  void set_if_absent(std::string_view path, std::string_view text);
  void set_json(std::string_view path, std::string_view valid_json);
  void set_elements(std::string_view path, const std::vector<std::string>& valid_jsons);
  void erase(std::string_view path);

  // Applies a PATCH as Resource Manager does: a merge patch, except that `tags` are replaced as a whole.
  void patch(Document changes);
  // Throws unless `tags` is absent or within Azure's limits. Numbers and booleans among its values become text.
  void normalise_tags();
  // Gives the members that are known to be numbers or booleans their types, if they are written as strings. Throws if
  // one cannot be of its type, since an SDK could then read no list that has this resource.
  void normalise_types();
  // The path of the first value that `other` lacks or has otherwise, or empty. What only `other` has does not count,
  // since an SDK leaves out the members that it does not know.
  [[nodiscard]] std::string first_difference_from(const Document& other) const;

  [[nodiscard]] nlohmann::json& root() const { return *root_; }

 private:
  pools::JsonDocument root_;
};

}  // namespace sluice::emulator
