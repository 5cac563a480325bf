#include "io/state/history_file.h"

#include <cassert>

#include "io/state/history_format_1.h"
#include "io/state/history_words.h"

namespace sluice {
namespace {

constexpr size_t kHeadWords = 6;

// The words of a step and of an assignment.
struct RecordSizes {
  size_t step_words;
  size_t assignment_words;
};
constexpr RecordSizes kSizesByFormat[kFormatVersion] = {
    {kFormat1VersionWords, kFormat1AssignmentWords}, {7, 4}, {8, 5}};

LimitHistory decode_records(uint64_t format_version, uint64_t seed, Words step_words, Words assignment_words) {
  if (format_version == 1) return decode_format_1(seed, step_words, assignment_words);
  const RecordSizes sizes = kSizesByFormat[format_version - 1];
  std::vector<LimitChanges> timelines;
  for (Words words = step_words; !words.empty(); words = words.subspan(sizes.step_words)) {
    if (words[6] != 0 || timelines.empty()) timelines.emplace_back();
    Terms terms = decode_terms(words);
    if (format_version >= 3) terms.overdraft = decode_uint32(words[7]);
    timelines.back().push_back({terms, decode_instant_ms(words[5]), words[4]});
  }
  std::vector<Assignment> assignments;
  for (Words words = assignment_words; !words.empty(); words = words.subspan(sizes.assignment_words)) {
    assignments.push_back(
        {{words[0], words[1]}, decode_uint32(words[2]), words[3] != 0, format_version >= 3 ? words[4] : 0});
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
      words.insert(words.end(),
                   {terms.capacity, terms.refill, terms.period_ms, static_cast<uint64_t>(terms.mode), change.first_code,
                    change.since_ms, &change == timeline.changes.data(), terms.overdraft});
    }
  }
  for (const Assignment& each : history.assignments()) {
    words.insert(words.end(), {each.scope.level_hash, each.scope.subscription_hash, each.timeline, each.is_dropped,
                               each.stands_in_for});
  }
  words.push_back(checksum_of(std::as_bytes(std::span(words))));
  return words;
}

SavedHistory decode_history(std::span<const std::byte> bytes) {
  assert(reinterpret_cast<uintptr_t>(bytes.data()) % alignof(uint64_t) == 0);
  const Words words(reinterpret_cast<const uint64_t*>(bytes.data()), bytes.size() / sizeof(uint64_t));
  require_intact(words.size() > kHeadWords && words[0] == kHistoryMagic && words[1] >= 1 && words[1] <= kFormatVersion,
                 "the limit history does not begin as one");
  const uint64_t step_words = words[4] * kSizesByFormat[words[1] - 1].step_words;
  const uint64_t assignment_words = words[5] * kSizesByFormat[words[1] - 1].assignment_words;
  require_intact(std::max(words[4], words[5]) < words.size() &&
                     bytes.size() == (kHeadWords + step_words + assignment_words + 1) * sizeof(uint64_t),
                 "the limit history has the wrong size");
  require_intact(words.back() == checksum_of(std::as_bytes(words.first(words.size() - 1))),
                 "the limit history fails its checksum");
  try {
    return {decode_records(words[1], words[3], words.subspan(kHeadWords, step_words),
                           words.subspan(kHeadWords + step_words, assignment_words)),
            words[2], words[1]};
  } catch (const std::invalid_argument& error) {
    throw DamagedState(error.what());
  }
}

std::string history_as_bytes(const LimitHistory& history) {
  const std::vector<uint64_t> words = encode_history(history, 0);
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint64_t)};
}

LimitHistory history_from_bytes(std::string_view bytes) {
  std::vector<uint64_t> aligned(bytes.size() / sizeof(uint64_t) + 1);
  bytes.copy(reinterpret_cast<char*>(aligned.data()), bytes.size());
  return decode_history(std::as_bytes(std::span(aligned)).first(bytes.size())).history;
}

}  // namespace sluice
