#include "io/state/state_copy.h"

#include <algorithm>
#include <cstring>

#include "engine/admission/bucket.h"
#include "io/state/file_store.h"
#include "io/state/table_snapshot.h"

namespace sluice {
namespace {

constexpr size_t kPageBytes = 4096;
constexpr size_t kSliceBytes = 64 * kPageBytes;

// A part of a table file, in memory. The file's head reads as zeroes, since the copy has stamps of its own.
struct Slice {
  [[nodiscard]] std::span<const std::byte> page_at(size_t at) const {
    return bytes.subspan(at, std::min(kPageBytes, bytes.size() - at));
  }

  uint64_t offset;
  std::span<std::byte> bytes;
};

// `fill` reads each slice in turn, and `use` returns whether to go on. Returns whether it got to the end.
bool for_each_slice(uint64_t file_bytes, const auto& fill, const auto& use) {
  std::vector<Line> lines(kSliceBytes / sizeof(Line));
  for (uint64_t offset = 0; offset < file_bytes; offset += kSliceBytes) {
    const Slice slice{offset,
                      std::as_writable_bytes(std::span(lines)).first(std::min(kSliceBytes, file_bytes - offset))};
    fill(slice);
    if (offset == 0) std::memset(slice.bytes.data(), 0, sizeof(TableFileHead));
    if (!use(slice)) return false;
  }
  return true;
}

std::vector<uint64_t> page_checksums_of(uint64_t file_bytes, const auto& fill) {
  std::vector<uint64_t> checksums;
  for_each_slice(file_bytes, fill, [&](const Slice& slice) {
    for (size_t at = 0; at < slice.bytes.size(); at += kPageBytes) checksums.push_back(checksum_of(slice.page_at(at)));
    return true;
  });
  return checksums;
}

TableFileHead head_of(const PlainFile& file) {
  TableFileHead head = {};
  if (file.size() >= sizeof head) file.read(0, std::as_writable_bytes(std::span(&head, 1)));
  return head;
}

}  // namespace

Stamp StateCopy::stamp_in(const StateFolder& state) {
  const std::optional<PlainFile> file = state.open_plain(kTableFileName);
  return file ? latest_stamp(head_of(*file)) : Stamp{};
}

void StateCopy::mark() {
  std::optional<PlainFile> file = state_.open_plain(kTableFileName);
  if (!file) state_.throw_missing(kTableFileName);
  const TableFileHead head = head_of(*file);
  Table table{std::move(*file), head, {}};
  sequence_ = latest_stamp(head).sequence;
  write_head(table, latest_stamp(head));
  origin_.note_sequence(sequence_);
}

uint64_t StateCopy::update(const LiveFiles& live, const IsCurrent& is_current) {
  written_bytes_ = 0;
  try {
    if (!table_) read_folder();
    const bool has_same_header = table_ && std::memcmp(&table_->head.header, &live.header, sizeof live.header) == 0;
    if (has_same_header && history_ == live.history && table_->file.size() == live.table.size()) {
      reopen(live);
      write_changes(*table_, live, is_current);
      if (written_bytes_ > 0) write_head(*table_, live.stamp);
    } else {
      replace_both(live, is_current);
    }
  } catch (...) {
    table_.reset();
    has_failed_ = true;
    throw;
  }
  has_failed_ = false;
  if (table_) origin_.note_sequence(latest_stamp(table_->head).sequence);
  return written_bytes_;
}

// The tables are on the disk before the stamp that holds their checksum.
void StateCopy::close(const LiveFiles& live) {
  update(live, [] { return true; });
  Stamp closed = live.stamp;
  closed.is_closed = 1;
  closed.tables_checksum = checksum_of(live.table.subspan(sizeof(TableFileHead)));
  write_head(*table_, closed);
}

void StateCopy::read_folder() {
  finish_replacing_both(state_);
  const std::optional<PlainFile> history = state_.open_plain(kHistoryFileName);
  history_ = history && !state_.has(kStartingOverFileName) ? history->read_all() : std::vector<std::byte>();
  sequence_ = std::max(sequence_, origin_.sequence());
  std::optional<PlainFile> file = state_.open_plain(kTableFileName);
  if (!file || file->size() < sizeof(TableFileHead)) return;
  const TableFileHead head = head_of(*file);
  sequence_ = std::max(sequence_, latest_stamp(head).sequence);
  std::vector<uint64_t> checksums(divide_up(file->size(), kPageBytes));
  if (!has_failed_) {
    checksums = page_checksums_of(file->size(), [&](const Slice& slice) { file->read(slice.offset, slice.bytes); });
  }
  table_ = {std::move(*file), head, std::move(checksums)};
}

// Under another history the codes of the folder's entries may mean something else, so the two files change together.
void StateCopy::replace_both(const LiveFiles& live, const IsCurrent& is_current) {
  std::optional<PlainFile> file;
  try {
    file = state_.create_plain(kNextTableFileName, live.table.size());
  } catch (const std::runtime_error&) {
    if (!table_ || table_->file.size() != live.table.size()) throw;
    return overwrite_both(live, is_current);
  }
  Table next{std::move(*file), {.header = live.header}, page_checksums_of(live.table.size(), [](const Slice&) {})};
  if (!write_changes(next, live, is_current)) return state_.remove(kNextTableFileName);
  write_head(next, live.stamp);
  state_.replace_plain(kNextHistoryFileName, live.history);
  finish_replacing_both(state_);
  state_.remove(kStartingOverFileName);
  state_.flush();
  table_ = std::move(next);
  history_ = live.history;
}

// For a disk that has no room for a second table. A power cut meanwhile leaves every bucket full, so all the room that
// is needed is taken first.
void StateCopy::overwrite_both(const LiveFiles& live, const IsCurrent& is_current) {
  const std::string draft_name = std::string(kHistoryFileName) + ".new";
  const PlainFile draft = state_.create_plain(draft_name, live.history.size());
  draft.write(0, live.history);
  draft.flush();
  state_.replace_plain(kStartingOverFileName, {});
  history_.clear();
  if (!write_changes(*table_, live, is_current)) return;
  table_->head.header = live.header;
  write_head(*table_, live.stamp);
  state_.rename(draft_name, kHistoryFileName);
  state_.remove(kStartingOverFileName);
  state_.flush();
  history_ = live.history;
}

// The table is about to change, so its stamps must no longer hold its checksum.
void StateCopy::reopen(const LiveFiles& live) {
  if (latest_stamp(table_->head).is_closed) write_head(*table_, live.stamp);
}

bool StateCopy::write_changes(Table& table, const LiveFiles& live, const IsCurrent& is_current) {
  const auto take_snapshot = [&](const Slice& slice) {
    snapshot_lines(live.table.subspan(slice.offset, slice.bytes.size()), slice.bytes);
  };
  const auto write_run = [&](const Slice& slice, size_t begin, size_t end) {
    if (slice.offset == 0) begin = std::max(begin, sizeof(TableFileHead));
    if (begin >= end) return;
    table.file.write(slice.offset + begin, slice.bytes.subspan(begin, end - begin));
    written_bytes_ += end - begin;
  };
  return for_each_slice(live.table.size(), take_snapshot, [&](const Slice& slice) {
    if (!is_current()) return false;
    size_t run_begin = 0;  // of the changed pages just before this one
    for (size_t at = 0; at < slice.bytes.size(); at += kPageBytes) {
      const uint64_t checksum = checksum_of(slice.page_at(at));
      if (std::exchange(table.page_checksums[(slice.offset + at) / kPageBytes], checksum) != checksum) continue;
      write_run(slice, run_begin, at);
      run_begin = at + kPageBytes;
    }
    write_run(slice, run_begin, slice.bytes.size());
    return true;
  });
}

// The mark is no boot's id, so a start that finds a stamp that is not closed expects what a power cut leaves. The head
// lies within one sector, so both stamps can be replaced at once.
void StateCopy::write_head(Table& table, const Stamp& stamp) {
  Stamp marked = stamp;
  marked.boot_id = origin_.mark();
  add_stamp(table.head, marked, ++sequence_);
  add_stamp(table.head, marked, ++sequence_);
  table.file.write(0, std::as_bytes(std::span(&table.head, 1)));
  table.file.flush();
}

}  // namespace sluice
