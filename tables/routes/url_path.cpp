#include "tables/routes/url_path.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "tables/byte_vectors.h"

namespace sluice {
namespace {

inline std::string_view before(char mark, std::string_view text) { return text.substr(0, text.find(mark)); }

}  // namespace

std::string_view without_scheme_and_host(std::string_view url) {
  if (url.starts_with('/')) return url;
  const size_t scheme_end = url.find("://");
  if (scheme_end >= url.find_first_of("/?")) return url;
  return url.substr(std::min(url.find_first_of("/?", scheme_end + 3), url.size()));
}

char take_decoded(std::string_view& text) {
  const char* digits = text.data() + 1;
  uint8_t escaped = 0;
  const bool is_escape =
      text.front() == '%' && text.size() > 2 && std::from_chars(digits, digits + 2, escaped, 16).ptr == digits + 2;
  const char byte = is_escape ? static_cast<char>(escaped) : text.front();
  text.remove_prefix(is_escape ? 3 : 1);
  return byte;
}

size_t decode_percents(std::string_view text, char* out) {
  size_t length = 0;
  while (!text.empty()) out[length++] = take_decoded(text);
  return length;
}

// Takes a segment into a path that has `count` so far, and returns how many it then has.
inline size_t UrlPath::with_segment(size_t count, size_t offset, size_t length) {
  const std::string_view segment(text_ + offset, length);
  if (length <= 2) {
    if (segment == "..") return count > 0 ? count - 1 : 0;
    if (segment.empty() || segment == ".") return count;
  }
  segments_[count] = {static_cast<uint16_t>(offset), static_cast<uint16_t>(length)};
  return count + 1;
}

bool UrlPath::assign(std::string_view url) {
  if (assign_plain(url)) [[likely]]
    return true;
  const std::string_view path = without_scheme_and_host(before('#', before('?', url)));
  count_ = 0;
  if (path.size() > kMaxUrlBytes) return false;
  const bool has_escapes = path.find('%') != path.npos;
  text_ = has_escapes ? decoded_.data() : path.data();
  for (size_t offset = 0; offset < path.size();) {
    const std::string_view raw = before('/', path.substr(offset));
    // Decoding never lengthens a segment, so it can keep its offset.
    count_ = with_segment(count_, offset, has_escapes ? decode_percents(raw, &decoded_[offset]) : raw.size());
    offset += raw.size() + 1;
  }
  return true;
}

// Reads a path that has no escapes, in one pass of 16 bytes at a time. Returns false for any other URL, or a short one.
bool UrlPath::assign_plain(std::string_view url) {
  if (url.size() < sizeof(Bytes16) || url.size() > kMaxUrlBytes || url.front() != '/') return false;
  text_ = url.data();
  size_t count = 0;
  size_t begin = 0;
  size_t end = url.size();
  for (size_t at = 0; at < end; at += sizeof(Bytes16)) {
    // The last load overlaps the one before, so as not to read past the URL.
    const size_t overlap = at - std::min(at, url.size() - sizeof(Bytes16));
    const auto bytes = load_bytes<Bytes16>(url.data() + at - overlap);
    unsigned slashes = marked_bytes(bytes == '/') >> overlap;
    if (const unsigned marks = marked_bytes((bytes == '?') | (bytes == '#') | (bytes == '%')) >> overlap) {
      end = at + std::countr_zero(marks);
      if (url[end] == '%') return false;
      slashes &= (1U << (end - at)) - 1;
    }
    for (; slashes != 0; slashes &= slashes - 1) {
      const size_t slash = at + std::countr_zero(slashes);
      count = with_segment(count, begin, slash - begin);
      begin = slash + 1;
    }
  }
  count_ = with_segment(count, begin, end - begin);
  return true;
}

}  // namespace sluice
