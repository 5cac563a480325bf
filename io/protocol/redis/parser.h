#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace sluice {

inline constexpr size_t kMaxRedisCommandBytes = 64 * 1024;
inline constexpr size_t kMaxRedisInlineBytes = 8 * 1024;
inline constexpr size_t kMaxRedisWords = 64;

// A command's name and arguments. They lie in order in one piece of memory: the input, or `unquoted`.
struct RedisCommand {
  std::array<std::string_view, 8> words;  // the first eight, which is all that any of our commands takes
  size_t count = 0;                       // of all its words; 0 for an empty line
  std::array<char, kMaxRedisInlineBytes> unquoted;
};

struct RedisParse {
  enum class Status : unsigned char { complete, incomplete, malformed, http };
  Status status;
  size_t bytes = 0;             // complete: the command's length. incomplete: the least that it can have
  std::string_view error = {};  // malformed: the reply, after which the stream cannot be read on
};

// Reads the first command of a non-empty input: an array of bulk strings, or a line of words as typed into a terminal.
RedisParse parse_redis_command(std::string_view input, RedisCommand& command);

}  // namespace sluice
