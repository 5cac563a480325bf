#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "io/protocol/grpc/block_pool.h"
#include "io/protocol/grpc/message_prefix.h"
#include "io/protocol/grpc/status.h"

namespace sluice::grpc {

enum class Method : uint8_t { unknown, should_rate_limit, check_health, watch_health };

// Puts together what a client sends on one stream, which must be headers and then exactly one message. After a step
// that returns an error there is no need to take another.
class Request {
 public:
  explicit Request(BlockPool& pool) : pool_(pool), message_(pool) {}

  void add_header(std::string_view name, std::string_view value);
  void count_header(size_t bytes) { header_bytes_ += bytes + kBytesPerHeader; }
  [[nodiscard]] Status end_headers() const;
  [[nodiscard]] Status add_data(std::string_view bytes);
  [[nodiscard]] Status end() const;

  // Whether it has broken a rule of HTTP/2 for headers, for which its stream is reset.
  [[nodiscard]] bool is_malformed() const { return is_malformed_; }
  // Once it has ended well. A content-length that is wrong makes it malformed too.
  [[nodiscard]] bool has_stated_length() const {
    return !content_bytes_ || *content_bytes_ == sizeof prefix_ + message().size();
  }
  [[nodiscard]] bool has_excess_headers() const { return header_bytes_ > kMaxHeaderBytes; }
  [[nodiscard]] Method method() const { return method_; }
  [[nodiscard]] std::string_view message() const { return message_.view(); }
  void drop_message() { message_.clear(); }

 private:
  void add_pseudo_header(std::string_view name, std::string_view value);
  [[nodiscard]] Status judge_prefix() const;
  [[nodiscard]] size_t missing_bytes() const { return prefix_.message_bytes.value() - message().size(); }

  const BlockPool& pool_;
  PooledBytes message_;
  size_t header_bytes_ = 0;
  std::optional<uint32_t> content_bytes_;
  MessagePrefix prefix_{};
  uint8_t prefix_bytes_ = 0;
  uint8_t extra_bytes_ = 0;  // after the message
  Method method_ = Method::unknown;
  uint8_t seen_pseudo_headers_ = 0;  // a bit for each; all are set by the first ordinary header, which none may follow
  bool is_malformed_ = false;
  bool is_post_ = false;
  bool has_grpc_content_ = false;
  bool names_compression_ = false;
};

}  // namespace sluice::grpc
