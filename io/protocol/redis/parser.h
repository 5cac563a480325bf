#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace sluice {

inline constexpr size_t kMaxRedisCommandBytes = 64 * 1024;
inline constexpr size_t kMaxRedisInlineBytes = 8 * 1024;
inline constexpr size_t kMaxRedisWords = 64;

// A command's name and arguments. The words lie in order in one piece of memory: in the input, or for an inline command
// in `unquoted`.
struct RedisCommand {
  std::array<std::string_view, kMaxRedisWords> words;
  size_t count = 0;  // of its words; 0 for an empty line
  std::array<char, kMaxRedisInlineBytes> unquoted;
};

struct RedisParse {
  enum class Status : unsigned char { complete, incomplete, malformed, http };
  Status status;
  size_t bytes = 0;             // if complete, the command's length; if incomplete, its least possible length
  std::string_view error = {};  // if malformed, the reply to send before closing the connection
};

// Reads the first command of a non-empty input: an array of bulk strings, or a line of words as typed into a terminal.
RedisParse parse_redis_command(std::string_view input, RedisCommand& command);

}  // namespace sluice
