#include <algorithm>

#include "io/base/json_in_place.h"
#include "io/base/utf8.h"
#include "io/protocol/rls/json.h"
#include "io/protocol/rls/json_number.h"

namespace sluice {
namespace {

static_assert(sizeof RlsJsonRoom::text >= kMaxRlsMessageBytes + kJsonPaddingBytes);

// Every place in a request at which a value can stand.
enum class Place : uint8_t {
  body,
  domain,
  descriptors,
  request_hits,
  descriptor,
  entries,
  limit,
  descriptor_hits,
  is_negative_hits,
  entry,
  key,
  value,
  requests_per_unit,
  unit,
};

struct PlaceFacts {
  Place parent;
  std::string_view name;       // empty for the body, and for an element of an array
  std::string_view json_name;  // the same in camel case
  std::string_view need;       // for an error's message
};

// By Place.
constexpr PlaceFacts kPlaces[] = {
    {Place::body, "", "", "the body must be an object"},
    {Place::body, "domain", "domain", "domain must be a string"},
    {Place::body, "descriptors", "descriptors", "descriptors must be an array"},
    {Place::body, "hits_addend", "hitsAddend", "hitsAddend must be a whole number from 0 to 4294967295"},
    {Place::descriptors, "", "", "a descriptor must be an object"},
    {Place::descriptor, "entries", "entries", "entries must be an array"},
    {Place::descriptor, "limit", "limit", "limit must be an object"},
    {Place::descriptor, "hits_addend", "hitsAddend",
     "a descriptor's hitsAddend must be a whole number from 0 to 18446744073709551615"},
    {Place::descriptor, "is_negative_hits", "isNegativeHits", "isNegativeHits must be true or false"},
    {Place::entries, "", "", "an entry must be an object"},
    {Place::entry, "key", "key", "key must be a string"},
    {Place::entry, "value", "value", "value must be a string"},
    {Place::limit, "requests_per_unit", "requestsPerUnit",
     "requestsPerUnit must be a whole number from 0 to 4294967295"},
    {Place::limit, "unit", "unit", "unit must be SECOND, MINUTE, HOUR, DAY, WEEK, MONTH or YEAR, or the number of one"},
};

constexpr const PlaceFacts& facts_of(Place place) { return kPlaces[static_cast<size_t>(place)]; }
constexpr uint32_t bit_of(Place place) { return 1U << static_cast<unsigned>(place); }

constexpr std::string_view fields_of(Place object) {
  if (object == Place::body) return "a request has domain, descriptors and hitsAddend";
  if (object == Place::descriptor) return "a descriptor has entries, limit, hitsAddend and isNegativeHits";
  return object == Place::entry ? "an entry has key and value" : "a limit has requestsPerUnit and unit";
}

// RapidJSON's handler. It stops at the first value that has no place in a request, which also bounds the nesting.
class RequestReader : public rapidjson::BaseReaderHandler<> {
 public:
  RequestReader(RlsJsonRoom& room, RlsRequest& request) : room_(room), request_(request) {}

  bool StartObject() {
    if (next_ == Place::descriptor) {
      descriptor_ = request_.add_descriptor();
      if (descriptor_ == nullptr) return fail(describe(RlsFault::too_many_descriptors));
    } else if (next_ == Place::entry) {
      entry_ = request_.add_entry();
      if (entry_ == nullptr) return fail(describe(RlsFault::too_many_entries));
    } else if (next_ == Place::limit) {
      descriptor_->limit.emplace();
    } else if (next_ != Place::body) {
      return fail_as_unfit();
    }
    open_ = next_;
    seen_in_open() = 0;
    return true;
  }
  bool StartArray() {
    if (next_ != Place::descriptors && next_ != Place::entries) return fail_as_unfit();
    open_ = next_;
    next_ = open_ == Place::descriptors ? Place::descriptor : Place::entry;
    return true;
  }
  bool EndObject(size_t) { return leave(); }
  bool EndArray(size_t) { return leave(); }

  bool Key(const char* text, size_t size, bool) {
    const std::string_view name(text, size);
    const PlaceFacts* const field = std::ranges::find_if(kPlaces, [&](const PlaceFacts& facts) {
      return facts.parent == open_ && (facts.json_name == name || facts.name == name);
    });
    if (name.empty() || field == std::end(kPlaces)) {
      constexpr size_t kShownBytes = 64;
      return fail("unknown field \"", name.substr(0, kShownBytes), "\"; ", fields_of(open_));
    }
    next_ = static_cast<Place>(field - kPlaces);
    if ((seen_in_open() & bit_of(next_)) != 0) return fail("the field ", field->json_name, " is given twice");
    seen_in_open() |= bit_of(next_);
    return true;
  }

  bool Null() { return !facts_of(next_).name.empty() || fail_as_unfit(); }  // a field that is null is absent
  bool Bool(bool value) {
    if (next_ != Place::is_negative_hits) return fail_as_unfit();
    descriptor_->is_negative_hits = value;
    return true;
  }
  bool RawNumber(const char* text, size_t size, bool) { return take_number({text, size}); }
  bool String(const char* bytes, size_t size, bool) {
    const std::string_view text(bytes, size);
    if (next_ == Place::domain) return take_text(text, request_.domain);
    if (next_ == Place::key) return take_text(text, entry_->key);
    if (next_ == Place::value) return take_text(text, entry_->value);
    if (next_ != Place::unit) return take_number(text);
    const auto* const name = std::ranges::find(kRlsUnitNames, text);
    return name != kRlsUnitNames.end() ? take_unit(name - kRlsUnitNames.begin()) : fail_as_unfit();
  }

  // Notes the cause, and returns false.
  bool fail(const auto&... parts) {
    assert((detail::room_for(parts) + ...) <= room_.cause.size());
    char* at = room_.cause.data();
    ((at = detail::put(at, parts)), ...);
    cause_ = {room_.cause.data(), at};
    return false;
  }
  [[nodiscard]] std::string_view cause() const { return cause_; }

 private:
  uint32_t& seen_in_open() { return seen_fields_[static_cast<size_t>(open_)]; }

  // What follows in an array is another element. In an object, a key comes first and names the next place.
  bool leave() {
    next_ = open_;
    open_ = facts_of(open_).parent;
    return true;
  }

  bool fail_as_unfit() { return fail(facts_of(next_).need); }

  bool take_text(std::string_view text, std::string_view& field) {
    field = text;
    // RapidJSON checks the encoding, except that it turns an unpaired escape such as \uDC00 into bytes that begin so.
    return text.find('\xED') == std::string_view::npos || is_utf8(text) ||
           fail(facts_of(next_).name, " has an unpaired surrogate escape");
  }

  bool take_number(std::string_view text) {
    const std::optional<uint64_t> number = read_whole_json_number(text);
    if (!number || (next_ != Place::descriptor_hits && *number > UINT32_MAX)) return fail_as_unfit();
    switch (next_) {
      case Place::request_hits:
        request_.hits_addend = static_cast<uint32_t>(*number);
        return true;
      case Place::descriptor_hits:
        descriptor_->hits_addend = number;
        return true;
      case Place::requests_per_unit:
        descriptor_->limit->requests_per_unit = static_cast<uint32_t>(*number);
        return true;
      case Place::unit:
        return take_unit(*number);
      default:
        return fail_as_unfit();
    }
  }

  // An enum may hold a number that has no name. The call refuses that, as it does over gRPC.
  bool take_unit(uint64_t number) {
    descriptor_->limit->unit = number < kRlsUnitNames.size() ? static_cast<RlsUnit>(number) : RlsUnit::none;
    return true;
  }

  RlsJsonRoom& room_;
  RlsRequest& request_;
  RlsDescriptor* descriptor_ = nullptr;
  RlsEntry* entry_ = nullptr;
  Place open_ = Place::body;                                // the innermost object or array that has not ended
  Place next_ = Place::body;                                // of the value that comes next
  std::array<uint32_t, std::size(kPlaces)> seen_fields_{};  // by the object's Place, a bit for each field's
  std::string_view cause_;
};

}  // namespace

std::string_view read_rls_json(std::string_view body, RlsJsonRoom& room, RlsRequest& request) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const size_t skipped_bytes = body.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  body.remove_prefix(skipped_bytes);

  RequestReader reader(room, request);
  const JsonProgress progress = read_json_in_place_until_error(body, room.text, reader);
  if (reader.cause().empty() && (progress.failed || progress.read_bytes != body.size())) {
    reader.fail("the body is not valid JSON, at byte ", skipped_bytes + progress.read_bytes + 1);
  }
  return reader.cause();
}

}  // namespace sluice
