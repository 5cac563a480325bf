#include "tools/load/stencil.h"

#include <array>
#include <cstddef>

#include "io/client/wire.h"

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

void Stencil::append_pattern(std::string_view pattern) {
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

size_t Stencil::expanded_size(std::string_view pattern) const {
  Stencil trial(keys_);
  trial.append_pattern(pattern);
  return trial.size();
}

Stencil Stencil::native(const KeySpace& keys, std::string_view policy, Operation operation, size_t check_count) {
  Stencil resource(keys);
  resource.append_pattern("{resource}");
  const std::string subscription = keys.subscription_name(0);
  const Check check{
      .policy = policy, .subscription = subscription, .resource = resource.bytes_, .operation = operation};

  // Only the first check names the policy, and each ends in its subscription and its resource.
  Stencil stencil(keys);
  const auto first_end = static_cast<uint32_t>(wire::kHeaderBytes + wire::check_bytes(check, true));
  const auto resource_at = static_cast<uint32_t>(first_end - resource.size());
  stencil.subscriptions_at_ = {resource_at - static_cast<uint32_t>(wire::text_bytes(subscription))};
  stencil.groups_at_ = {resource_at + resource.groups_at_[0]};
  stencil.names_at_ = {resource_at + resource.names_at_[0]};
  stencil.check_count_ = check_count;
  stencil.check_stride_ = wire::check_bytes(check, false);
  stencil.bytes_.resize(first_end + (check_count - 1) * stencil.check_stride_);
  char* at = &stencil.bytes_[wire::kHeaderBytes];
  for (size_t index = 0; index < check_count; ++index) at = wire::put_check(at, check, index == 0);
  wire::put(stencil.bytes_.data(),
            wire::Header{.length = static_cast<uint32_t>(stencil.size()), .count = static_cast<uint16_t>(check_count)});
  stencil.has_id_ = true;
  return stencil;
}

Stencil Stencil::http(const KeySpace& keys, std::string_view target_pattern, std::string_view host) {
  Stencil stencil(keys);
  stencil.bytes_ = "GET ";
  stencil.append_pattern(target_pattern);
  stencil.bytes_.append(" HTTP/1.1\r\nHost: ").append(host).append("\r\n\r\n");
  return stencil;
}

Stencil Stencil::redis(const KeySpace& keys, std::span<const std::string> word_patterns) {
  Stencil stencil(keys);
  stencil.bytes_ = "*" + std::to_string(word_patterns.size()) + "\r\n";
  for (const std::string& word : word_patterns) {
    stencil.bytes_ += "$" + std::to_string(stencil.expanded_size(word)) + "\r\n";
    stencil.append_pattern(word);
    stencil.bytes_ += "\r\n";
  }
  return stencil;
}

void Stencil::print(char* at, uint64_t id, std::span<const uint32_t> keys) const {
  bytes_.copy(at, bytes_.size());
  if (has_id_) wire::put(at + offsetof(wire::Header, id), id);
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
