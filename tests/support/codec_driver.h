// A worker without sockets or a real clock, for the codecs' tests, fuzzers and benchmarks.
#pragma once

#include <cassert>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/admission/shard.h"
#include "io/protocol/http/codec.h"
#include "io/protocol/native/codec.h"
#include "io/protocol/redis/codec.h"
#include "tables/buckets/table_memory.h"
#include "tables/limits/tenant_table.h"

namespace sluice {

// UpdateVM, as Azure has it but on a shorter path, and one policy or route for each other shape.
inline Configuration sample_configuration() {
  const auto policy = [](const char* name, std::optional<Limit> resource, std::optional<Limit> subscription) {
    Policy made;
    made.name = name;
    made.resource = resource;
    made.subscription = subscription;
    return made;
  };
  Policy update = policy("UpdateVM", Limit{4, 12}, Limit{500, 1500});
  update.ignore_case = true;
  update.overrides.push_back({{"gold"}, Limit{40, 120}, Limit{1000, 3000}});
  Policy slow = policy("slow", {}, Limit{1, 1});
  slow.period_ms = 2'000;
  Policy trial = policy("trial", {}, Limit{1, 1});
  trial.shadow = true;

  Configuration configuration;
  configuration.limits.policies = {update, slow, trial, policy("pair", Limit{1, 2}, Limit{1, 3}),
                                   policy("files", Limit{1, 2}, {})};
  configuration.routes = {
      {"", {"PATCH"}, "/subscriptions/{id}/vms/{vm}", "UpdateVM", "{id}", "{vm}"},
      {"", {}, "/pair/{tenant}/{item}", "pair", "{tenant}", "{item}"},
      {"", {}, "/bulk/{tenant}/{item}", "pair", "{tenant}", "{item}", 3},
      {"", {}, "/slow/{tenant}", "slow", "{tenant}"},
      {"", {}, "/trial/{tenant}", "trial", "{tenant}"},
      {"", {}, "/files/{name}", "files", "{header:X-Tenant}", "{name}"},
  };
  return configuration;
}

inline std::unique_ptr<Codec> make_sample_http_codec() {
  static const std::vector<std::string> allowed_hosts{"sluice.internal"};
  return make_http_codec(allowed_hosts);
}

// One shard and one batch: have a codec read into it, then finish().
class CodecDriver {
 public:
  static constexpr uint64_t kStartNs = 1'719'863'661'091'000'000;  // 2024-07-01T19:54:21.091Z

  explicit CodecDriver(Configuration configuration = sample_configuration(), uint64_t bucket_count = 4096)
      : rules_(std::move(configuration), LimitHistory(0x5eed5eed5eed5eed), kStartNs / kNsPerMs),
        memory_(BucketTable::bytes_for(bucket_count)),
        shard_(BucketTable::create(memory_.bytes(), bucket_count), rules_.policies) {
    shard_.use_tenants(tenants_);
    batch.tenants = &tenants_;
    batch.reset(rules_);
  }

  void set_tenant(std::string_view name, const TenantSettings& settings) {
    tenants_.set(rules_.policies, name, settings);
  }

  // Decides the batch, writes its replies and empties it. False if a reply closes the connection. Give it the
  // codec if that writes its replies itself.
  bool finish(Buffer& out, Codec* codec = nullptr) {
    shard_.decide(batch.checks(), batch.answers(), kStartNs + elapsed_ns);
    batch.wall_ms = batch.calendar_ms = (kStartNs + elapsed_ns) / kNsPerMs;
    return write_replies(out, codec);
  }

  // The same without deciding: the answers are those of the batch before.
  bool write_replies(Buffer& out, Codec* codec = nullptr) {
    if (codec != nullptr) codec->write_replies(batch.replies(), batch, out);
    bool is_open = true;
    for (const ReplySlot& reply : batch.replies()) {
      assert(is_open);
      if (codec == nullptr) write_reply(reply, batch, out);
      is_open = !reply.close;
    }
    unmatched_count += batch.unmatched_count;
    malformed_count += batch.malformed_count;
    batch.reset(rules_);
    return is_open;
  }

  [[nodiscard]] VerdictCounts counts() const { return shard_.total_counts(); }

  Batch batch;
  uint64_t elapsed_ns = 0;
  uint64_t unmatched_count = 0;
  uint64_t malformed_count = 0;

 private:
  Rules rules_;
  TenantTable tenants_;
  TableMemory memory_;
  Shard shard_;
};

// A stream into a codec, which keeps to the rules in codec.h and holds the codec to them.
class CodecConnection {
 public:
  CodecConnection(CodecDriver& driver, std::unique_ptr<Codec> codec) : driver_(driver), codec_(std::move(codec)) {}

  // Returns what the server sends back.
  std::string send(std::string_view bytes) {
    unread_ += bytes;
    Buffer out;
    for (bool goes_on = is_open_; goes_on;) {
      // A copy of the exact size that dies at once, so that a sanitizer sees any read past it and any view into it.
      const size_t used = codec_->read(view_of(std::vector(unread_.begin(), unread_.end())), driver_.batch);
      assert(used <= unread_.size());
      unread_.erase(0, used);
      goes_on = driver_.batch.full();
      is_open_ = driver_.finish(out, codec_.get());
      goes_on = goes_on && is_open_;
    }
    assert(!is_open_ || unread_.size() <= kMaxRequestBytes);
    const uint64_t now_ms = (CodecDriver::kStartNs + driver_.elapsed_ns) / kNsPerMs;
    is_open_ = is_open_ && codec_->write_unprompted(now_ms, out) == Codec::Next::go_on;
    return std::string(out.view());
  }

  std::string send_in_pieces(std::string_view bytes, size_t piece_bytes) {
    std::string replies;
    for (size_t at = 0; at < bytes.size() && is_open_; at += piece_bytes)
      replies += send(bytes.substr(at, piece_bytes));
    return replies;
  }

  [[nodiscard]] bool is_open() const { return is_open_; }
  [[nodiscard]] const Codec& codec() const { return *codec_; }
  [[nodiscard]] Codec& codec() { return *codec_; }

 private:
  static std::string_view view_of(const std::vector<char>& bytes) { return {bytes.data(), bytes.size()}; }

  CodecDriver& driver_;
  std::unique_ptr<Codec> codec_;
  std::string unread_;
  bool is_open_ = true;
};

}  // namespace sluice
