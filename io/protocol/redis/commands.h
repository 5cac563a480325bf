#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "io/protocol/batch.h"
#include "io/protocol/redis_parser.h"

namespace sluice {

// What a client has said about its connection.
struct RedisSession {
  bool is_resp3 = false;
  std::string client_name;
};

// Adds exactly one reply to the batch.
using RedisHandler = void (*)(const RedisCommand& command, RedisSession& session, Batch& batch);

// The commands that Sluice adds, in redis_limits.cpp. Their words have been counted.
void redis_admit(const RedisCommand& command, RedisSession& session, Batch& batch);
void redis_refund(const RedisCommand& command, RedisSession& session, Batch& batch);
void redis_throttle(const RedisCommand& command, RedisSession& session, Batch& batch);

// The handler for any command but those that steer the connection: MULTI, EXEC, DISCARD and QUIT. Null, with an error
// added to the batch, if the command is unknown or has too many or too few words.
RedisHandler find_redis_handler(const RedisCommand& command, Batch& batch);

// `error` is a whole reply, static or kept.
inline void add_redis_error(std::string_view error, Batch& batch) {
  ++batch.malformed_count;
  batch.add(Reply{.text = error});
}

}  // namespace sluice
