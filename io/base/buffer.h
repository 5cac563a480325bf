#pragma once

#include <algorithm>
#include <memory>
#include <string_view>

namespace sluice {

// A queue of bytes that were received or are to be sent. It keeps its memory when emptied, so a connection stops
// allocating once its buffers have grown to fit its traffic.
class Buffer {
 public:
  // Appends `count` bytes for the caller to fill in.
  char* extend(size_t count) {
    if (end_ + count > capacity_) make_room(count);
    end_ += count;
    return bytes_.get() + end_ - count;
  }
  // Undoes the last extend() from `end` on, for a writer that asked for more room than it turned out to need.
  void end_at(const char* end) { end_ = static_cast<size_t>(end - bytes_.get()); }

  void append(std::string_view text) { std::copy(text.begin(), text.end(), extend(text.size())); }

  void consume(size_t count) {
    begin_ += count;
    if (begin_ == end_) clear();
  }
  void clear() { begin_ = end_ = 0; }

  [[nodiscard]] std::string_view view() const { return {bytes_.get() + begin_, size()}; }
  [[nodiscard]] size_t size() const { return end_ - begin_; }
  [[nodiscard]] bool empty() const { return begin_ == end_; }
  [[nodiscard]] size_t capacity() const { return capacity_; }

 private:
  void make_room(size_t count) {
    const std::string_view held = view();
    if (held.size() + count > capacity_) {
      capacity_ = std::max({held.size() + count, 2 * capacity_, size_t{512}});
      auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
      std::copy(held.begin(), held.end(), larger.get());
      bytes_ = std::move(larger);
    } else {
      std::copy(held.begin(), held.end(), bytes_.get());  // towards the front, so the overlap is safe
    }
    begin_ = 0;
    end_ = held.size();
  }

  std::unique_ptr<char[]> bytes_;
  size_t begin_ = 0;
  size_t end_ = 0;
  size_t capacity_ = 0;
};

}  // namespace sluice
