#include "io/pools/json_document.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "engine/pools/refusal.h"

namespace sluice::pools {
namespace {

using Json = nlohmann::json;

// Documents are merged, printed and taken apart by recursion, so a very deep one would overflow the stack.
constexpr size_t kMaxDepth = 64;

// Builds the parsed values in place, so that the document owns them even if parsing fails.
class Builder : public Json::json_sax_t {
 public:
  explicit Builder(Json& root) : next_member_(&root) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string&) override { return add(value); }
  bool string(std::string& value) override {
    Json text(Json::value_t::string);  // converting a string to a Json would leave it broken if that failed
    text.get_ref<std::string&>() = value;
    return add(std::move(text));
  }
  bool binary(Json::binary_t&) override { return false; }  // JSON text has none
  bool start_object(size_t) override { return open(Json::value_t::object); }
  bool start_array(size_t) override { return open(Json::value_t::array); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& name) override {
    next_member_ = &(*open_.back())[name];
    take_apart(*next_member_);  // a name that is repeated replaces its earlier value
    return true;
  }

  bool parse_error(size_t, const std::string&, const Json::exception& error) override {
    const std::string_view cause = error.what();
    refuse_content(fmt::format("the body is not JSON: {}", cause.substr(cause.find(' ') + 1, 200)));
  }

 private:
  Json& next_place() {
    return !open_.empty() && open_.back()->is_array() ? open_.back()->emplace_back() : *next_member_;
  }

  bool add(Json value) {
    next_place() = std::move(value);
    return true;
  }

  bool open(Json::value_t type) {
    if (open_.size() == kMaxDepth) refuse_content(fmt::format("the body nests more than {} levels deep", kMaxDepth));
    Json& place = next_place();
    place = Json(type);
    open_.push_back(&place);
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  std::vector<Json*> open_;
  Json* next_member_;
};

void destroy(Json* root) {
  take_apart(*root);
  delete root;
}

}  // namespace

JsonDocument::JsonDocument(std::string_view text) : root_(new Json(Json::value_t::object), destroy) {
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) return;
  Builder builder(*root_);
  Json::sax_parse(text.data(), text.data() + text.size(), &builder);
  if (!root_->is_object()) refuse_content("the body must be a JSON object");
}

void refuse_content(const std::string& cause) { throw Refusal("InvalidRequestContent", cause); }

void take_apart(Json& value) noexcept {
  if (!value.is_structured()) return;
  for (Json& member : value) take_apart(member);
  value.clear();
}

void erase_member(Json& object, const std::string& name) {
  const auto member = object.find(name);
  if (member == object.end()) return;
  take_apart(*member);
  object.erase(member);
}

void merge_patch(Json& target, Json& patch) {
  if (!patch.is_object()) return target.swap(patch);
  if (!target.is_object()) {
    take_apart(target);
    target = Json(Json::value_t::object);
  }
  for (auto& [name, value] : patch.get_ref<Json::object_t&>()) {
    value.is_null() ? erase_member(target, name) : merge_patch(target[name], value);
  }
}

}  // namespace sluice::pools
