#include "io/state/book_file.h"

#include "engine/admission/bucket.h"
#include "io/state/file_format.h"

namespace sluice {
namespace {

constexpr size_t kHeadWords = 6;
constexpr size_t kTariffWords = 8;
constexpr size_t kAssignmentWords = 3;

constexpr size_t file_words(size_t tariff_count, size_t assignment_count) {
  return kHeadWords + tariff_count * kTariffWords + assignment_count * kAssignmentWords + 1;
}

TariffRecord decode_tariff(const uint64_t* word) {
  require_intact((word[0] | word[1] | word[2]) <= UINT32_MAX && word[3] <= UINT8_MAX &&
                     std::max(word[6], word[7]) <= kLatestNs / kNsPerMs,
                 "the limit book has a number out of range");
  const Terms terms{static_cast<uint32_t>(word[0]), static_cast<uint32_t>(word[1]), static_cast<uint32_t>(word[2]),
                    static_cast<Refill>(word[3])};
  return {terms, word[4], word[5], word[6], word[7]};
}

}  // namespace

std::vector<uint64_t> encode_book(const LimitBook& book, uint64_t revision) {
  std::vector<uint64_t> words{kBookMagic,  kStateVersion,         revision,
                              book.seed(), book.tariffs().size(), book.assignments().size()};
  words.reserve(file_words(book.tariffs().size(), book.assignments().size()));
  for (const Tariff& tariff : book.tariffs()) {
    words.insert(words.end(), {tariff.capacity, tariff.refill, tariff.period_ms, static_cast<uint64_t>(tariff.mode),
                               tariff.first_code, tariff.parent_code, tariff.since_ms, tariff.dropped_ms});
  }
  for (const Assignment& each : book.assignments()) {
    words.insert(words.end(), {each.holder.level_hash, each.holder.subscription_hash, each.tariff_code});
  }
  words.push_back(checksum_of(std::as_bytes(std::span(words))));
  return words;
}

SavedBook decode_book(std::span<const std::byte> bytes) {
  const std::span words(reinterpret_cast<const uint64_t*>(bytes.data()), bytes.size() / sizeof(uint64_t));
  require_intact(words.size() > kHeadWords && words[0] == kBookMagic && words[1] == kStateVersion,
                 "the limit book does not begin as one");
  const uint64_t tariff_count = words[4];
  const uint64_t assignment_count = words[5];
  require_intact(std::max(tariff_count, assignment_count) < words.size() &&
                     bytes.size() == file_words(tariff_count, assignment_count) * sizeof(uint64_t),
                 "the limit book has the wrong size");
  require_intact(words.back() == checksum_of(std::as_bytes(words.first(words.size() - 1))),
                 "the limit book fails its checksum");

  const uint64_t* word = &words[kHeadWords];
  std::vector<TariffRecord> tariffs(tariff_count);
  for (TariffRecord& tariff : tariffs) {
    tariff = decode_tariff(word);
    word += kTariffWords;
  }
  std::vector<Assignment> assignments(assignment_count);
  for (Assignment& assignment : assignments) {
    assignment = {{word[0], word[1]}, word[2]};
    word += kAssignmentWords;
  }
  try {
    return {LimitBook(words[3], tariffs, std::move(assignments)), words[2]};
  } catch (const std::invalid_argument& error) {
    throw DamagedState(error.what());
  }
}

}  // namespace sluice
