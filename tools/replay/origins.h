#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>

#include "tables/rules.h"

namespace sluice {

// Numbers the distinct names of one kind, and keeps each as it may be shown. Number 0 is the empty name.
class NameList {
 public:
  NameList() { number_of({}); }

  uint32_t number_of(std::string_view name, bool ignores_case = false, bool is_secret = false);
  [[nodiscard]] const std::string& operator[](uint32_t number) const { return shown_[number]; }
  [[nodiscard]] size_t size() const { return shown_.size(); }

 private:
  std::unordered_map<std::string, uint32_t> numbers_;
  std::deque<std::string> shown_;
};

// Who asked for what, by the numbers of the names.
struct Origin {
  uint32_t caller = 0;
  uint32_t operation = 0;
  uint32_t subscription = 0;
  uint32_t resource = 0;
  uint32_t path_hash = 0;
  bool is_read = false;
};

// The origin of each request of a replay, in the same order. Only those of judged requests mean anything.
struct Origins {
  // `match` is what `rules` made of the request.
  void add_judged(const RequestToRoute& request, const RouteMatch& match, std::string_view caller, const Rules& rules);
  void add_other() { of_requests.emplace_back(); }

  std::deque<Origin> of_requests;
  NameList callers;
  NameList operations;
  NameList subscriptions;
  NameList resources;
};

}  // namespace sluice
