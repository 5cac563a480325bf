#include "io/azure/pacer/body_fields.h"

#include "io/base/json_in_place.h"

namespace sluice::pacer {
namespace {

constexpr size_t kMaxDepth = 128;

class FieldReader : public JsonDepthLimit<kMaxDepth> {
 public:
  FieldReader(std::string_view body, const char* copy) : body_(body), copy_(copy) {}

  bool StartObject() {
    if (is_at({"value", ""})) fields.listed.emplace_back();
    return open();
  }
  bool StartArray() { return open(); }
  bool EndObject(size_t) { return close(); }
  bool EndArray(size_t) { return close(); }
  bool Key(const char* text, size_t size, bool) {
    path_.back() = {text, size};
    return true;
  }

  bool String(const char* text, size_t size, bool) {
    const std::string_view value(text, size);
    if (is_at({"id"})) fields.resource.id = value;
    if (is_at({"location"})) fields.resource.location = value;
    if (is_at({"value", "", "id"}) && !fields.listed.empty()) fields.listed.back().id = value;
    if (is_at({"value", "", "location"}) && !fields.listed.empty()) fields.listed.back().location = value;
    if (is_at({"error", "code"})) fields.error_code = value;
    if ((is_at({"error", "details", "", "target"}) || is_at({"details", "", "target"})) &&
        fields.error_target.empty()) {
      fields.error_target = value;
    }
    if (is_at({"nextLink"}) || is_at({"@odata.nextLink"}) || is_at({"odata.nextLink"})) add_link(value);
    return true;
  }

  BodyFields fields;

 private:
  bool open() {
    path_.emplace_back();
    return enter();
  }
  bool close() {
    path_.pop_back();
    return leave();
  }
  [[nodiscard]] bool is_at(std::initializer_list<std::string_view> path) const {
    return std::equal(path.begin(), path.end(), path_.begin(), path_.end());
  }

  // A string is decoded where it stands, so it starts at the same offset in the copy as in the body.
  void add_link(std::string_view url) {
    const size_t start = url.data() - copy_;
    size_t end = start;
    while (body_[end] != '"') end += body_[end] == '\\' ? 2 : 1;
    fields.next_links.push_back({std::string(url), start - 1, end - start + 2});
  }

  std::string_view body_;
  const char* copy_;
  std::vector<std::string_view> path_;  // the keys that lead here; an array's is empty
};

}  // namespace

BodyFields read_body_fields(std::string_view body) {
  if (body.empty()) return {};
  std::vector<char> copy(body.size() + kJsonPaddingBytes);
  FieldReader reader(body, copy.data());
  return read_json_in_place(body, copy, reader) ? std::move(reader.fields) : BodyFields();
}

}  // namespace sluice::pacer
