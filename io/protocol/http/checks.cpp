#include "io/protocol/http_checks.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <string>

namespace sluice {
namespace {

using nlohmann::json;

// Takes the parser's events, so that no document is built, however deep or long the body is.
class CheckReader final : public nlohmann::json_sax<json> {
 public:
  explicit CheckReader(Batch& batch) : batch_(batch) {}

  bool is_array = false;
  std::string flaws;  // a CheckFlaw for each check added
  uint16_t failure_status = 0;
  std::string failure;

  bool null() override {
    return take_value([] { return true; });  // as if left out
  }
  bool boolean(bool value) override {
    return take_value([&] {
      check_.operation = value ? Operation::refund : Operation::charge;
      return key_ == Key::refund;
    });
  }
  bool number_unsigned(uint64_t value) override {
    return take_value([&] {
      check_.cost = value;
      return key_ == Key::cost;
    });
  }
  bool number_float(double value, const std::string&) override {
    constexpr double kExactUpTo = 0x1p53;
    const bool is_count = value >= 0 && value <= kExactUpTo && std::floor(value) == value;
    return is_count ? number_unsigned(static_cast<uint64_t>(value)) : take_unfit_value();
  }
  bool number_integer(int64_t) override { return take_unfit_value(); }  // negative
  bool binary(json::binary_t&) override { return take_unfit_value(); }
  bool string(std::string& value) override {
    return take_value([&] {
      std::string_view* const name = name_for_key();
      // One byte too many is enough for the engine to refuse it.
      if (name != nullptr) *name = batch_.keep(std::string_view(value).substr(0, kMaxNameBytes + 1));
      return name != nullptr;
    });
  }

  bool key(std::string& name) override {
    constexpr std::string_view kKeys[] = {"policy", "subscription", "resource", "region", "cost", "refund"};
    if (depth_ != check_depth() + 1) return true;
    key_ = static_cast<Key>(std::find(std::begin(kKeys), std::end(kKeys), name) - std::begin(kKeys));
    if (key_ == Key::unknown) note(CheckFlaw::unknown_key);
    return true;
  }

  bool start_object(size_t) override {
    if (depth_ != check_depth()) take_unfit_value();
    ++depth_;
    return true;
  }
  bool start_array(size_t) override {
    if (depth_ == 0) {
      is_array = true;
    } else if (depth_ == check_depth()) {
      note(CheckFlaw::not_an_object);
    } else {
      take_unfit_value();
    }
    ++depth_;
    return true;
  }
  bool end_object() override { return --depth_ != check_depth() || finish_check(); }
  bool end_array() override { return --depth_ != check_depth() || finish_check(); }

  bool parse_error(size_t position, const std::string&, const json::exception&) override {
    return fail(400, "the body is not valid JSON, at byte " + std::to_string(position));
  }

 private:
  enum class Key { policy, subscription, resource, region, cost, refund, unknown };

  [[nodiscard]] size_t check_depth() const { return is_array ? 1 : 0; }

  std::string_view* name_for_key() {
    std::string_view* const names[] = {&check_.policy, &check_.subscription, &check_.resource, &check_.region};
    return key_ <= Key::region ? names[static_cast<size_t>(key_)] : nullptr;
  }

  // `store` says whether the value suits the key. A check that has a flaw is never used, so it may store regardless.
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
    if (flaws.size() == kMaxChecksPerRequest) return fail(413, "the array has more than 1024 checks");
    if (check_.policy.empty()) note(CheckFlaw::no_policy);
    batch_.add(flaw_ == CheckFlaw::none ? check_ : Check{});
    flaws.push_back(static_cast<char>(flaw_));
    check_ = {};
    flaw_ = CheckFlaw::none;
    return true;
  }

  bool fail(uint16_t status, std::string cause) {
    failure_status = status;
    failure = std::move(cause);
    return false;
  }

  Batch& batch_;
  size_t depth_ = 0;
  Key key_ = Key::unknown;
  Check check_;
  CheckFlaw flaw_ = CheckFlaw::none;
};

}  // namespace

void add_json_checks(std::string_view body, HttpStyle style, Batch& batch) {
  const auto first = static_cast<uint32_t>(batch.checks().size());
  const auto refuse = [&](uint16_t status, std::string_view cause) {
    batch.drop_checks_from(first);
    ++batch.malformed_count;
    batch.add(http_error(style, status, cause));
  };
  CheckReader reader(batch);
  if (!json::sax_parse(body, &reader)) return refuse(reader.failure_status, batch.keep(reader.failure));
  if (reader.is_array) {
    Reply reply = http_reply(write_http_answers, style, first, static_cast<uint32_t>(reader.flaws.size()));
    reply.text = batch.keep(reader.flaws);
    return batch.add(reply);
  }
  if (const auto flaw = static_cast<CheckFlaw>(reader.flaws[0]); flaw != CheckFlaw::none)
    return refuse(400, describe(flaw));
  batch.add(http_reply(write_http_one_answer, style, first, 1));
}

}  // namespace sluice
