#include "tools/load/request_template.h"

#include <array>
#include <tuple>

#include "io/protocol/native/wire.h"

namespace sluice::load {
namespace {

constexpr auto kThreeDigits = [] {
  std::array<std::array<char, 3>, 1000> table = {};
  for (int n = 0; n < 1000; ++n) table[n] = {char('0' + n / 100), char('0' + n / 10 % 10), char('0' + n % 10)};
  return table;
}();

bool skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

}  // namespace

void RequestTemplate::append_pattern(std::string_view pattern) {
  const auto append_group = [this] {
    groups_at_.push_back(bytes_.append("rg-").size());
    bytes_.append(group_digits(), '0');
  };
  const auto append_name = [this] {
    names_at_.push_back(bytes_.append("vm-").size());
    bytes_.append(6, '0');
  };
  while (!pattern.empty()) {
    if (skip(pattern, "{subscription}")) {
      subscriptions_at_.push_back(bytes_.size());
      bytes_ += keys_.subscription_name(0);
    } else if (skip(pattern, "{resource}")) {
      append_group();
      bytes_ += '/';
      append_name();
    } else if (skip(pattern, "{group}")) {
      append_group();
    } else if (skip(pattern, "{name}")) {
      append_name();
    } else {
      bytes_ += pattern.front();
      pattern.remove_prefix(1);
    }
  }
}

size_t RequestTemplate::expanded_size(std::string_view pattern) const {
  RequestTemplate trial(keys_);
  trial.append_pattern(pattern);
  return trial.size();
}

RequestTemplate RequestTemplate::native(const KeySpace& keys, std::string_view policy, Operation operation,
                                        size_t check_count) {
  RequestTemplate resource(keys);
  resource.append_pattern("{resource}");
  const std::string subscription = keys.subscription_name(0);
  const Check check{
      .policy = policy, .subscription = subscription, .resource = resource.bytes_, .operation = operation};

  // Only the first check names the policy, so all later checks have one size.
  RequestTemplate request_template(keys);
  request_template.check_stride_ = wire::check_bytes(check, false);
  const size_t body_bytes = wire::check_bytes(check, true) + (check_count - 1) * request_template.check_stride_;
  request_template.bytes_.resize(wire::kHeaderBytes + body_bytes);
  char* const frame = request_template.bytes_.data();
  char* at = wire::put_header(frame, wire::Type::checks, 0, check_count, body_bytes);
  for (size_t index = 0; index < check_count; ++index) at = wire::put_check(at, check, index == 0);

  // Decoding the first check shows where in the frame its names lie.
  const std::string_view first_check(frame + wire::kHeaderBytes, wire::check_bytes(check, true));
  Check decoded;
  std::ignore = wire::read_checks(first_check, 1, [&]() -> Check& { return decoded; });
  const auto resource_at = static_cast<uint32_t>(decoded.resource.data() - frame);
  request_template.subscriptions_at_ = {static_cast<uint32_t>(decoded.subscription.data() - frame)};
  request_template.groups_at_ = {resource_at + resource.groups_at_[0]};
  request_template.names_at_ = {resource_at + resource.names_at_[0]};
  request_template.has_id_ = true;
  return request_template;
}

RequestTemplate RequestTemplate::http(const KeySpace& keys, std::string_view target_pattern, std::string_view host) {
  RequestTemplate request_template(keys);
  request_template.bytes_ = "GET ";
  request_template.append_pattern(target_pattern);
  request_template.bytes_.append(" HTTP/1.1\r\nHost: ").append(host).append("\r\n\r\n");
  return request_template;
}

RequestTemplate RequestTemplate::redis(const KeySpace& keys, std::span<const std::string> word_patterns) {
  RequestTemplate request_template(keys);
  request_template.bytes_ = "*" + std::to_string(word_patterns.size()) + "\r\n";
  for (const std::string& word : word_patterns) {
    request_template.bytes_ += "$" + std::to_string(request_template.expanded_size(word)) + "\r\n";
    request_template.append_pattern(word);
    request_template.bytes_ += "\r\n";
  }
  return request_template;
}

void RequestTemplate::print(char* at, uint64_t id, std::span<const uint32_t> keys) const {
  bytes_.copy(at, bytes_.size());
  if (has_id_) wire::set_id(at, id);
  const bool long_groups = group_digits() == 3;
  for (const uint32_t key : keys) {
    const uint64_t head = guid_head(keys_.subscription_of(key));
    const auto& group = kThreeDigits[key / 1'000'000];
    for (const uint32_t offset : subscriptions_at_) wire::put(at + offset, head);
    for (const uint32_t offset : groups_at_)
      long_groups ? wire::put(at + offset, group) : wire::put(at + offset, group[2]);
    for (const uint32_t offset : names_at_) {
      wire::put(wire::put(at + offset, kThreeDigits[key / 1000 % 1000]), kThreeDigits[key % 1000]);
    }
    at += check_stride_;
  }
}

}  // namespace sluice::load
