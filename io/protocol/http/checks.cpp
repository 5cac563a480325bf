#include "io/protocol/http/checks.h"

#include <array>
#include <bit>
#include <optional>
#include <string>
#include <utility>

#include "io/base/hold_id_text.h"
#include "io/protocol/http/admit_reply.h"
#include "io/protocol/http/json_events.h"

namespace sluice {
namespace {

// Turns the events of json_events.h into checks, and adds them to a batch. The body is one element or an array of them,
// and an element is a check or a group of checks.
class CheckReader {
 public:
  explicit CheckReader(Batch& batch) : batch_(batch), first_(next_index()) {}

  [[nodiscard]] bool is_array() const { return is_array_; }
  [[nodiscard]] bool has_too_many() const { return has_too_many_; }
  // A packed ElementFlaw for each element.
  [[nodiscard]] std::string_view flaws() const { return {flaws_.data(), element_count_}; }

  bool on_null() { return depth_ != check_depth_ || take_unfit_value(); }  // as if the key were left out
  bool on_bool(bool value) {
    return take_value([&] {
      if (!is_flag(key_)) return false;
      ask_for_operation(value);
      return true;
    });
  }
  bool on_count(uint64_t value) {
    return take_value([&] {
      if (key_ == Key::reserve) {
        draft_.check.reserve_percent = static_cast<uint8_t>(value);
        return value <= 100;
      }
      draft_.check.cost = value;
      return key_ == Key::cost;
    });
  }
  bool on_other_number() { return take_unfit_value(); }
  bool on_string(std::string_view value) {
    return take_value([&] {
      if (std::string_view* const name = name_for_key()) {
        // A name that is too long is cut to one byte over the limit, which is enough for the engine to refuse it.
        *name = batch_.keep(value.substr(0, kMaxNameBytes + 1));
        return true;
      }
      if (!names_a_hold(key_)) return false;
      ask_for_operation(true);
      return read_hold_id(value, draft_.check.hold_id);
    });
  }

  bool on_key(std::string_view name) {
    if (depth_ != check_depth_ + 1) return true;
    key_ = key_named(name);
    if (key_ == Key::unknown) note(CheckFlaw::unknown_key);
    return true;
  }

  bool on_begin_object() {
    if (depth_ != check_depth_) take_unfit_value();
    ++depth_;
    return true;
  }
  bool on_begin_array() {
    if (depth_ == 0) {
      is_array_ = true;
      check_depth_ = 1;
    } else if (depth_ == check_depth_) {
      note(CheckFlaw::not_an_object);
    } else if (key_ == Key::all && !group_ && draft_.is_blank()) {
      group_ = {.first = next_index()};
      check_depth_ += 2;
    } else {
      take_unfit_value();
    }
    ++depth_;
    return true;
  }
  bool on_end() {
    if (--depth_ == check_depth_) return finish_object();
    if (is_within_group() && depth_ < check_depth_) {
      group_->is_open = false;
      check_depth_ -= 2;
    }
    return true;
  }

 private:
  enum class Key {
    policy,
    subscription,
    resource,
    region,
    cost,
    refund,
    settle,
    acquire,
    release,
    renew,
    all,
    reserve,
    unknown
  };

  // The object that is being read.
  struct Draft {
    Check check = {};
    CheckFlaw flaw = CheckFlaw::none;
    unsigned operations = 0;  // a bit for each Operation that a key asks for
    bool has_value = false;

    [[nodiscard]] bool is_blank() const { return !has_value && flaw == CheckFlaw::none; }
  };

  // The element that is being read, once it has shown itself to be a group.
  struct Group {
    uint32_t first = 0;  // the index of its first check in the batch
    Check* first_check = nullptr;
    size_t size = 0;
    bool is_open = true;  // its array has not ended
    ElementFlaw flaw = {};
  };

  static Key key_named(std::string_view name) {
    static constexpr std::string_view kKeys[] = {"policy", "subscription", "resource", "region", "cost", "refund",
                                                 "settle", "acquire",      "release",  "renew",  "all",  "reserve"};
    // Unrolled, each comparison is with a constant.
#pragma GCC unroll 16
    for (size_t at = 0; at < std::size(kKeys); ++at) {
      if (name == kKeys[at]) return static_cast<Key>(at);
    }
    return Key::unknown;
  }
  static bool is_flag(Key key) { return key >= Key::refund && key <= Key::acquire; }
  static bool names_a_hold(Key key) { return key == Key::release || key == Key::renew; }

  [[nodiscard]] uint32_t next_index() const { return static_cast<uint32_t>(batch_.checks().size()); }
  [[nodiscard]] bool is_within_group() const { return group_ && group_->is_open; }

  std::string_view* name_for_key() {
    Check& check = draft_.check;
    std::string_view* const names[] = {&check.policy, &check.subscription, &check.resource, &check.region};
    return key_ <= Key::region ? names[static_cast<size_t>(key_)] : nullptr;
  }

  void ask_for_operation(bool is_wanted) {
    constexpr Operation kOperations[] = {Operation::refund, Operation::settle, Operation::acquire, Operation::release,
                                         Operation::renew};
    const Operation operation = kOperations[static_cast<size_t>(key_) - static_cast<size_t>(Key::refund)];
    const unsigned bit = 1U << static_cast<unsigned>(operation);
    draft_.operations = is_wanted ? draft_.operations | bit : draft_.operations & ~bit;
  }

  // Handles any value that is not itself a check. `store` puts the value into the current check, and returns whether
  // it suits the key. It may store a value that does not, because a check that has a flaw is never used.
  template <class Store>
  bool take_value(Store store) {
    if (depth_ == check_depth_) {
      note(CheckFlaw::not_an_object);
      return finish_object();
    }
    draft_.has_value = true;
    if (draft_.flaw == CheckFlaw::none && !store()) note(flaw_of_unfit_value());
    return true;
  }
  bool take_unfit_value() {
    return take_value([] { return false; });
  }

  [[nodiscard]] CheckFlaw flaw_of_unfit_value() const {
    if (key_ == Key::all) return is_within_group() ? CheckFlaw::not_for_a_group : CheckFlaw::bad_group;
    if (key_ == Key::cost) return CheckFlaw::bad_cost;
    if (key_ == Key::reserve) return CheckFlaw::bad_reserve;
    return is_flag(key_) ? CheckFlaw::bad_flag : names_a_hold(key_) ? CheckFlaw::bad_hold_id : CheckFlaw::bad_name;
  }

  void note(CheckFlaw flaw) {
    if (draft_.flaw == CheckFlaw::none) draft_.flaw = flaw;
  }

  bool finish_object() {
    const bool has_room = !group_ ? finish_lone_check() : group_->is_open ? finish_member() : finish_group();
    draft_ = {};
    return has_room;
  }

  // Settles the draft's operation, and notes what the check lacks for it.
  void complete_check() {
    Check& check = draft_.check;
    if (draft_.operations != 0) {
      if (!std::has_single_bit(draft_.operations)) note(CheckFlaw::two_operations);
      check.operation = static_cast<Operation>(std::countr_zero(draft_.operations));
      if (check.operation == Operation::release || check.operation == Operation::renew) {
        if (group_) note(CheckFlaw::not_for_a_group);
        return;
      }
    } else if (batch_.rules->policies.has_counting_policy()) {
      // The answer has room for an id, so there is no need to ask for one.
      const PolicyEntry* const policy = batch_.rules->policies.find(check.policy);
      if (policy != nullptr && policy->kind == PolicyKind::concurrency) check.operation = Operation::acquire;
    }
    if (check.policy.empty()) note(CheckFlaw::no_policy);
  }

  bool finish_lone_check() {
    complete_check();
    if (draft_.flaw != CheckFlaw::none) return add_flawed_element({draft_.flaw});
    return add(draft_.check) != nullptr && end_element({});
  }

  bool finish_member() {
    complete_check();
    Group& group = *group_;
    if (++group.size > kMaxGroupSize || group.flaw.flaw != CheckFlaw::none) return true;
    if (draft_.flaw != CheckFlaw::none) {
      group.flaw = {draft_.flaw, static_cast<uint8_t>(group.size)};
      return true;
    }
    Check* const added = add(draft_.check);
    if (group.size == 1) group.first_check = added;
    return added != nullptr;
  }

  bool finish_group() {
    Group group = *std::exchange(group_, {});
    if (!draft_.is_blank() || group.size == 0 || group.size > kMaxGroupSize) group.flaw = {CheckFlaw::bad_group};
    if (group.flaw.flaw != CheckFlaw::none) {
      batch_.drop_checks_from(group.first);
      return add_flawed_element(group.flaw);
    }
    group.first_check->group_size = static_cast<uint8_t>(group.size);
    return end_element({});
  }

  // Returns the copy in the batch, or null if the body has too many checks.
  Check* add(const Check& check) {
    has_too_many_ = next_index() - first_ == kMaxChecksPerRequest;
    return has_too_many_ ? nullptr : &(batch_.add_check() = check);
  }
  bool add_flawed_element(ElementFlaw flaw) { return add({}) != nullptr && end_element(flaw); }
  bool end_element(ElementFlaw flaw) {
    flaws_[element_count_++] = flaw.packed();
    return true;
  }

  Batch& batch_;
  uint32_t first_;
  size_t depth_ = 0;
  size_t check_depth_ = 0;  // at which a check's object begins
  Key key_ = Key::unknown;
  Draft draft_;
  std::optional<Group> group_;
  bool is_array_ = false;
  bool has_too_many_ = false;
  size_t element_count_ = 0;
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
  ReplySlot reply = http_reply(reader->is_array() ? write_http_answers : write_http_one_answer, style, first,
                               static_cast<uint32_t>(batch.checks().size()) - first);
  reply.text = batch.keep(reader->flaws());
  batch.add(reply);
}

}  // namespace sluice
