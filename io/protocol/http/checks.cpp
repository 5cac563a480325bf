#include "io/protocol/http/checks.h"

#include <array>
#include <optional>
#include <string>

#include "io/protocol/http/json_events.h"

namespace sluice {
namespace {

// Turns the events of json_events.h into checks, and adds them to a batch. The body is one check, or an array of them.
class CheckReader {
 public:
  explicit CheckReader(Batch& batch) : batch_(batch) {}

  [[nodiscard]] bool is_array() const { return is_array_; }
  [[nodiscard]] bool has_too_many() const { return has_too_many_; }
  // A CheckFlaw for each check that was added.
  [[nodiscard]] std::string_view flaws() const { return {flaws_.data(), check_count_}; }

  bool on_null() {
    return take_value([] { return true; });  // as if the key were left out
  }
  bool on_bool(bool value) {
    return take_value([&] {
      check_.operation = value ? Operation::refund : Operation::charge;
      return key_ == Key::refund;
    });
  }
  bool on_count(uint64_t value) {
    return take_value([&] {
      check_.cost = value;
      return key_ == Key::cost;
    });
  }
  bool on_other_number() { return take_unfit_value(); }
  bool on_string(std::string_view value) {
    return take_value([&] {
      std::string_view* const name = name_for_key();
      // A name that is too long is cut to one byte over the limit, which is enough for the engine to refuse it.
      if (name != nullptr) *name = batch_.keep(value.substr(0, kMaxNameBytes + 1));
      return name != nullptr;
    });
  }

  bool on_key(std::string_view name) {
    static constexpr std::string_view kKeys[] = {"policy", "subscription", "resource", "region", "cost", "refund"};
    if (depth_ != check_depth() + 1) return true;
    key_ = static_cast<Key>(std::find(std::begin(kKeys), std::end(kKeys), name) - std::begin(kKeys));
    if (key_ == Key::unknown) note(CheckFlaw::unknown_key);
    return true;
  }

  bool on_begin_object() {
    if (depth_ != check_depth()) take_unfit_value();
    ++depth_;
    return true;
  }
  bool on_begin_array() {
    if (depth_ == 0) {
      is_array_ = true;
    } else if (depth_ == check_depth()) {
      note(CheckFlaw::not_an_object);
    } else {
      take_unfit_value();
    }
    ++depth_;
    return true;
  }
  bool on_end() { return --depth_ != check_depth() || finish_check(); }

 private:
  enum class Key { policy, subscription, resource, region, cost, refund, unknown };

  [[nodiscard]] size_t check_depth() const { return is_array_ ? 1 : 0; }

  std::string_view* name_for_key() {
    std::string_view* const names[] = {&check_.policy, &check_.subscription, &check_.resource, &check_.region};
    return key_ <= Key::region ? names[static_cast<size_t>(key_)] : nullptr;
  }

  // Handles any value that is not itself a check. `store` puts the value into the current check, and returns whether
  // its type suits the key. It may store a value that does not, because a check that has a flaw is never used.
  template <class Store>
  bool take_value(Store store) {
    if (depth_ == check_depth()) {
      note(CheckFlaw::not_an_object);
      return finish_check();
    }
    if (flaw_ == CheckFlaw::none && !store()) {
      note(key_ == Key::cost ? CheckFlaw::bad_cost : key_ == Key::refund ? CheckFlaw::bad_refund : CheckFlaw::bad_name);
    }
    return true;
  }
  bool take_unfit_value() {
    return take_value([] { return false; });
  }

  void note(CheckFlaw flaw) {
    if (flaw_ == CheckFlaw::none) flaw_ = flaw;
  }

  // A flawed check keeps its place as an empty one, which the engine answers with an error.
  bool finish_check() {
    has_too_many_ = check_count_ == kMaxChecksPerRequest;
    if (has_too_many_) return false;
    if (check_.policy.empty()) note(CheckFlaw::no_policy);
    batch_.add(flaw_ == CheckFlaw::none ? check_ : Check{});
    flaws_[check_count_++] = static_cast<char>(flaw_);
    check_ = {};
    flaw_ = CheckFlaw::none;
    return true;
  }

  Batch& batch_;
  size_t depth_ = 0;
  Key key_ = Key::unknown;
  Check check_;
  CheckFlaw flaw_ = CheckFlaw::none;
  bool is_array_ = false;
  bool has_too_many_ = false;
  size_t check_count_ = 0;
  std::array<char, kMaxChecksPerRequest> flaws_;
};

}  // namespace

void add_json_checks(std::string_view body, HttpStyle style, Batch& batch) {
  const auto first = static_cast<uint32_t>(batch.checks().size());
  const auto refuse = [&](uint16_t status, std::string_view cause) {
    batch.drop_checks_from(first);
    ++batch.malformed_count;
    batch.add(http_error(style, status, cause));
  };
  const char* const first_kept = batch.keep({}).data();
  std::optional<CheckReader> reader(batch);
  if (!read_ordinary_json(body, *reader) && !reader->has_too_many()) {
    // The body is odd or, far more likely, not JSON. The slower reader starts over, and says which.
    batch.drop_checks_from(first);
    batch.drop_kept_from(first_kept);
    if (const auto error_at_byte = read_any_json(body, reader.emplace(batch))) {
      return refuse(400, batch.keep("the body is not valid JSON, at byte " + std::to_string(*error_at_byte)));
    }
  }
  if (reader->has_too_many()) return refuse(413, "the array has more than 1024 checks");
  if (reader->is_array()) {
    ReplySlot reply = http_reply(write_http_answers, style, first, static_cast<uint32_t>(reader->flaws().size()));
    reply.text = batch.keep(reader->flaws());
    return batch.add(reply);
  }
  if (const auto flaw = static_cast<CheckFlaw>(reader->flaws()[0]); flaw != CheckFlaw::none)
    return refuse(400, describe(flaw));
  batch.add(http_reply(write_http_one_answer, style, first, 1));
}

}  // namespace sluice
