#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "io/cluster/status.h"

namespace sluice::cluster {

// The latest records of the stream of changes, as frames. The leader sends each follower's from here, and so never
// waits for one. Followers keep them too, so that whichever takes over can give the others what they lack.
class Backlog {
 public:
  static constexpr size_t kMaxBytes = 64 << 20;

  // Of the last record.
  [[nodiscard]] Position end() const { return records_.empty() ? start_ : records_.back().position; }
  // Whether it holds all the records that come after this one.
  [[nodiscard]] bool reaches_back_to(Position position) const {
    return position.term != 0 &&
           (position == start_ || (has(position.sequence) && record(position.sequence).position == position));
  }
  [[nodiscard]] bool has(uint64_t sequence) const { return sequence - start_.sequence - 1 < records_.size(); }
  [[nodiscard]] std::string_view frame(uint64_t sequence) const { return record(sequence).frame; }

  // Empties it, as if the record at `start` had just been dropped.
  void restart_at(Position start) {
    *this = {};
    start_ = start;
  }
  // The position's sequence number is the next one.
  void append(Position position, std::string_view frame) {
    while (!records_.empty() && byte_count_ + frame.size() > kMaxBytes) drop_oldest();
    records_.push_back({position, std::string(frame)});
    byte_count_ += frame.size();
  }
  void drop_up_to(uint64_t sequence) {
    while (!records_.empty() && records_.front().position.sequence <= sequence) drop_oldest();
  }

 private:
  struct Record {
    Position position;
    std::string frame;
  };

  [[nodiscard]] const Record& record(uint64_t sequence) const { return records_[sequence - start_.sequence - 1]; }
  void drop_oldest() {
    start_ = records_.front().position;
    byte_count_ -= records_.front().frame.size();
    records_.pop_front();
  }

  Position start_;
  std::deque<Record> records_;
  size_t byte_count_ = 0;
};

}  // namespace sluice::cluster
