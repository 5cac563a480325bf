#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace sluice {

inline constexpr size_t kMaxUrlBytes = 8192;

// The path and query of an absolute URL: "https://host/a?b" gives "/a?b". Any other text is returned unchanged.
// The caller removes a fragment first, if the URL may have one.
std::string_view without_scheme_and_host(std::string_view url);

// Removes the first byte or percent escape from `text`, which is not empty, and returns the byte that it stands for.
// A malformed escape stands for itself.
char take_decoded(std::string_view& text);

// Writes `text` with its percent escapes decoded, and returns the length.
size_t decode_percents(std::string_view text, char* out);

// The segments of a URL's path, the same for all its spellings: split on "/", each decoded once, empty ones dropped,
// and dots resolved, never above the root. It allocates nothing.
class UrlPath {
 public:
  // Ignores a scheme and host, a query and a fragment. False if the path is longer than kMaxUrlBytes.
  // The segments may be views into `url`.
  [[nodiscard]] bool assign(std::string_view url);

  [[nodiscard]] size_t size() const { return count_; }
  [[nodiscard]] std::string_view operator[](size_t index) const {
    return {text_ + segments_[index].offset, segments_[index].length};
  }

 private:
  struct Segment {
    uint16_t offset;
    uint16_t length;
  };

  bool assign_plain(std::string_view url);
  size_t with_segment(size_t count, size_t offset, size_t length);

  const char* text_ = nullptr;
  size_t count_ = 0;
  std::array<Segment, kMaxUrlBytes / 2> segments_;
  std::array<char, kMaxUrlBytes> decoded_;
};

}  // namespace sluice
