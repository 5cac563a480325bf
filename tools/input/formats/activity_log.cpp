#include "tools/input/formats/activity_log.h"

#include <algorithm>
#include <array>
#include <functional>

#include "tables/ascii_case.h"

namespace sluice {
namespace {

struct Operation {
  std::string_view method;
  std::string action = {};  // the segment that follows the resource in the URL
};

// The portal shows an action by a phrase, and most start with the action's name. These are Compute's others.
constexpr std::pair<std::string_view, std::string_view> kActionsByPhrase[] = {
    {"assess", "assessPatches"},
    {"convert", "convertToManagedDisks"},
    {"delete virtual machines in", "delete"},
    {"install", "installPatches"},
    {"manual upgrade", "manualUpgrade"},
    {"perform", "performMaintenance"},
    {"power off", "powerOff"},
    {"reimage all", "reimageAll"},
    {"retrieve boot", "retrieveBootDiagnosticsData"},
    {"run command", "runCommand"},
    {"simulate", "simulateEviction"},
};

Operation operation_shown_as(std::string_view display_name) {
  const std::string phrase = lower_case(display_name);
  for (const auto& [start, action] : kActionsByPhrase) {
    if (phrase.starts_with(start)) return {"POST", std::string(action)};
  }
  const std::string verb = phrase.substr(0, phrase.find_first_of(" /"));
  const auto is = [&](std::string_view word) { return verb == word || verb == std::string(word) + 's'; };
  if (is("create") || is("update") || is("write")) return {"PUT"};
  if (is("delete")) return {"DELETE"};
  return is("get") || is("read") ? Operation{"GET"} : Operation{"POST", verb};
}

// A write is a PUT or a PATCH, and the name does not say which.
Operation operation_named(std::string_view name) {
  const size_t slash = name.rfind('/');
  const std::string_view kind = name.substr(slash + 1);
  if (slash == name.npos || name.find(' ') != name.npos) return operation_shown_as(name);
  if (!equal_folded(kind, "action")) return operation_shown_as(kind);
  name = name.substr(0, slash);
  return {"POST", std::string(name.substr(name.rfind('/') + 1))};
}

uint64_t hash_of(const std::string& text) { return std::hash<std::string>()(text); }

// The texts that a call has to keep while it waits for its start.
constexpr std::array kKeptTexts = {&LoggedRequest::time_text, &LoggedRequest::method,   &LoggedRequest::url,
                                   &LoggedRequest::region,    &LoggedRequest::client,   &LoggedRequest::caller,
                                   &LoggedRequest::principal, &LoggedRequest::file_name};

}  // namespace

// An export to storage may give the kind of operation as the category.
bool ActivityEvent::is_of_a_call() const {
  return equals_any_folded(category, {"", "Administrative", "Write", "Delete", "Action"}) &&
         resource.starts_with('/') && !operation.empty();
}

// A deployment gives one correlation id to all its calls, and a tool may give one to a whole run. So the id does not
// tell calls apart by itself, and every start counts as one.
bool ActivityCalls::add(const ActivityEvent& event, LoggedRequest& request) {
  const Operation operation = operation_named(event.operation);
  url_ = event.resource;
  if (!operation.action.empty()) (url_ += '/') += operation.action;
  request.url = url_;
  if (request.method.empty()) request.method = operation.method;

  const std::string call = lower_case(std::string(event.correlation) + ' ' + std::string(operation.method) + url_);
  const uint64_t call_hash = hash_of(call);
  if (equals_any_folded(event.status, {"Started", "Start"})) {
    started_.insert(call_hash);
    without_start_.erase(call_hash);
    return started_.insert(hash_of(call + ' ' + std::string(request.time_text))).second;  // exports may overlap
  }
  if (started_.contains(call_hash)) return false;
  const auto [waiting, is_new] = without_start_.try_emplace(call_hash, Call{event_count_++, request.time, {}});
  if (is_new || request.time.ns() < waiting->second.time.ns()) {
    waiting->second.time = request.time;
    waiting->second.texts.start(request.line);
    for (const auto text : kKeptTexts) waiting->second.texts.add({}, request.*text);
  }
  return false;
}

std::optional<LoggedRequest> ActivityCalls::next_without_start() {
  if (!without_start_.empty()) {
    for (auto& [hash, call] : without_start_) left_.push_back(std::move(call));
    without_start_.clear();
    std::ranges::sort(left_, {}, &Call::number);
  }
  if (next_left_ == left_.size()) return std::nullopt;
  const Call& call = left_[next_left_++];
  LoggedRequest request{.time = call.time, .line = call.texts.line()};
  for (size_t at = 0; at < kKeptTexts.size(); ++at) request.*kKeptTexts[at] = call.texts[at].value;
  return request;
}

}  // namespace sluice
