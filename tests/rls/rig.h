#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "io/protocol/rls/call.h"
#include "io/protocol/rls/hit_counts.h"
#include "tables/rls/rule_tree.h"
#include "tests/support/codec_driver.h"

namespace sluice::test {

using RlsEntries = std::vector<RlsEntry>;

inline RlsLimit per_day(uint32_t count) { return {RlsUnit::day, count}; }

// The domain "shop" on one shard.
struct RlsRig {
  explicit RlsRig(std::vector<RlsNode> nodes, RlsSettings settings = {})
      : driver(Configuration{.rls = std::make_shared<RlsConfiguration>(
                                 RlsConfiguration{{{"shop", std::move(nodes)}}, std::move(settings)})},
               100'000) {
    driver.batch.rls_hits = &hits;
  }

  // `read` is given the response.
  void call(const RlsRequest& request, std::function<void(const RlsResponse&)> read) {
    ReplySlot reply;
    fault = add_rls_checks(request, driver.batch, reply);
    if (fault != RlsFault::none) return;
    reply.tag = reinterpret_cast<uint64_t>(&read);
    reply.write = [](const ReplySlot& slot, const Batch& batch, Buffer&) {
      (*reinterpret_cast<decltype(read)*>(slot.tag))(RlsResponse(slot, batch));  // NOLINT(performance-no-int-to-ptr)
    };
    driver.batch.add(reply);
    Buffer unused;
    driver.finish(unused);
  }

  // "OK" or "OVER", and then for each descriptor what it has left, or "over".
  std::string call(const std::vector<RlsEntries>& descriptors, uint32_t hits_addend = 0) {
    RlsRequest request;
    request.domain = "shop";
    request.hits_addend = hits_addend;
    for (const RlsEntries& entries : descriptors) {
      request.add_descriptor()->limit = own_limit;
      for (const RlsEntry& entry : entries) *request.add_entry() = entry;
    }
    std::string text;
    call(request, [&](const RlsResponse& response) {
      text = response.is_over() ? "OVER" : "OK";
      for (const RlsStatus& each : response.statuses())
        text += each.is_over ? " over" : " " + std::to_string(each.remaining);
    });
    return text;
  }

  [[nodiscard]] const RlsRuleTree& tree() const { return *driver.batch.rules->rls; }

  CodecDriver driver;
  std::unique_ptr<RlsSeriesTable> series = std::make_unique<RlsSeriesTable>();
  RlsHitCounts hits{*series};
  std::optional<RlsOverride> own_limit;  // given to every descriptor
  RlsFault fault = RlsFault::none;
};

}  // namespace sluice::test
