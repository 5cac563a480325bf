#include "io/state/history_file.h"

#include <cassert>

#include "io/state/history_format_1.h"
#include "io/state/history_words.h"

namespace sluice {
namespace {

constexpr size_t kHeadWords = 6;
constexpr size_t kStepWords = 7;
constexpr size_t kAssignmentWords = 4;

LimitHistory decode_records(uint64_t seed, Words step_words, Words assignment_words) {
  std::vector<LimitChanges> timelines;
  for (Words words = step_words; !words.empty(); words = words.subspan(kStepWords)) {
    if (words[6] != 0 || timelines.empty()) timelines.emplace_back();
    timelines.back().push_back({decode_terms(words), decode_instant_ms(words[5]), words[4]});
  }
  std::vector<Assignment> assignments;
  for (Words words = assignment_words; !words.empty(); words = words.subspan(kAssignmentWords)) {
    assignments.push_back({{words[0], words[1]}, decode_uint32(words[2]), words[3] != 0});
  }
  return {seed, std::move(timelines), std::move(assignments)};
}

}  // namespace

std::vector<uint64_t> encode_history(const LimitHistory& history, uint64_t revision) {
  uint64_t step_count = 0;
  for (const Timeline& timeline : history.timelines()) step_count += timeline.changes.size();
  std::vector<uint64_t> words{kHistoryMagic,  kFormatVersion, revision,
                              history.seed(), step_count,     history.assignments().size()};
  for (const Timeline& timeline : history.timelines()) {
    for (const LimitChange& change : timeline.changes) {
      const Terms& terms = change.terms;
      words.insert(words.end(), {terms.capacity, terms.refill, terms.period_ms, static_cast<uint64_t>(terms.mode),
                                 change.first_code, change.since_ms, &change == timeline.changes.data()});
    }
  }
  for (const Assignment& each : history.assignments()) {
    words.insert(words.end(), {each.scope.level_hash, each.scope.subscription_hash, each.timeline, each.is_dropped});
  }
  words.push_back(checksum_of(std::as_bytes(std::span(words))));
  return words;
}

SavedHistory decode_history(std::span<const std::byte> bytes) {
  assert(reinterpret_cast<uintptr_t>(bytes.data()) % alignof(uint64_t) == 0);
  const Words words(reinterpret_cast<const uint64_t*>(bytes.data()), bytes.size() / sizeof(uint64_t));
  require_intact(words.size() > kHeadWords && words[0] == kHistoryMagic && words[1] >= 1 && words[1] <= kFormatVersion,
                 "the limit book does not begin as one");
  const bool is_format_1 = words[1] == 1;
  const uint64_t limit_words = words[4] * (is_format_1 ? kFormat1VersionWords : kStepWords);
  const uint64_t assignment_words = words[5] * (is_format_1 ? kFormat1AssignmentWords : kAssignmentWords);
  require_intact(std::max(words[4], words[5]) < words.size() &&
                     bytes.size() == (kHeadWords + limit_words + assignment_words + 1) * sizeof(uint64_t),
                 "the limit book has the wrong size");
  require_intact(words.back() == checksum_of(std::as_bytes(words.first(words.size() - 1))),
                 "the limit book fails its checksum");
  const auto decode = is_format_1 ? decode_format_1 : decode_records;
  try {
    return {decode(words[3], words.subspan(kHeadWords, limit_words),
                   words.subspan(kHeadWords + limit_words, assignment_words)),
            words[2], words[1]};
  } catch (const std::invalid_argument& error) {
    throw DamagedState(error.what());
  }
}

}  // namespace sluice
