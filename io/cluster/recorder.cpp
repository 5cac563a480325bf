#include "io/cluster/recorder.h"

#include <algorithm>
#include <array>

#include "io/base/log.h"
#include "io/worker/borrowed_shards.h"

namespace sluice::cluster {
namespace {

// What the shards can change while the cluster thread is kept from its core for a fifth of a second.
constexpr size_t kChangesOverAllShards = 2 << 20;
constexpr size_t kLeastChangesPerShard = 128 << 10;
// A small table has few keys, and the log mostly gives a key one place.
constexpr size_t kChangesPerLine = 512;
static_assert(kMaxWorkers * kLeastChangesPerShard * sizeof(EntryChange) <= kMaxBodyBytes / 2);

}  // namespace

Recorder::Recorder(Context& context, Replica& replica) : context_(context), replica_(replica) {
  const BorrowedShards shards(context.group);
  for (Shard* const shard : shards.all()) {
    const size_t most = std::max(kChangesOverAllShards / context.group.size(), kLeastChangesPerShard);
    logs_.emplace_back(std::min(most, kChangesPerLine * shard->table().lines().size()));
    shard->become_copy();
  }
}

// A node can end while it leads, and its workers run a little longer than it does.
Recorder::~Recorder() {
  const BorrowedShards shards(context_.group);
  for (Shard* const shard : shards.all()) shard->stop_noting_changes();
}

void Recorder::start() {
  begin_term();
  {
    const BorrowedShards shards(context_.group);
    for (size_t index = 0; index < logs_.size(); ++index) {
      Shard& shard = *shards.all()[index];
      // A part of a copy has no clock yet.
      if (replica_.copy == Copy::joining) shard.copy_clock(context_.now_ns(), context_.now_ns() / kNsPerMs);
      shard.advance_clock(context_.now_ns());
      shard.become_original(logs_[index]);
    }
  }
  record_round();
}

void Recorder::stop() {
  record_round();
  const BorrowedShards shards(context_.group);
  for (Shard* const shard : shards.all()) shard->become_copy();
}

void Recorder::record_round_if_due() {
  if (context_.now_ms >= next_round_ms_) record_round();
}

void Recorder::record_round() {
  next_round_ms_ = context_.now_ms + kRoundEveryMs;
  ChangesHead head{.position = next_position(), .gaps = replica_.gaps, .swept_ms = UINT64_MAX};
  std::array<std::span<const EntryChange>, kMaxWorkers> changes;
  bool has_lost_changes = false;
  {
    const BorrowedShards shards(context_.group);
    head.now_ns = replica_.copy_ns = shards.advance_clocks(context_.now_ns());
    for (size_t index = 0; index < logs_.size(); ++index) {
      const auto taken = logs_[index].take();
      has_lost_changes |= !taken;
      changes[index] = taken.value_or(std::span<const EntryChange>());
      head.change_count += changes[index].size();
      const TableHeader& header = shards.all()[index]->table().header();
      head.live_count += header.live_count;
      head.swept_ms = std::min(head.swept_ms, header.swept_ms);
    }
  }
  if (has_lost_changes) {
    log_warning("the buckets changed faster than the changes could be collected, so every follower needs a new copy");
    begin_term();
    return replica_.backlog.restart_at(next_position());
  }
  frame_.clear();
  {
    FrameWriter writer(frame_, FrameType::changes);
    writer.put(head);
    for (const std::span<const EntryChange> some : std::span(changes).first(logs_.size())) {
      writer.put_bytes({reinterpret_cast<const char*>(some.data()), some.size_bytes()});
    }
    context_.receipts.write(writer);
  }
  replica_.backlog.append(head.position, frame_.view());
}

// The round goes first, since the new rules may lack limits that the entries have only just left.
void Recorder::record_rules(SharedBytes rules) {
  record_round();
  Buffer frame;
  FrameWriter(frame, FrameType::rules).put(next_position()).put_bytes(*rules);
  replica_.backlog.append(next_position(), frame.view());
  replica_.rules_digest = Replica::digest_of(*rules);
  replica_.rules = std::move(rules);
}

void Recorder::set_noting_moves(bool notes_moves) {
  if (std::exchange(notes_moves_, notes_moves) == notes_moves) return;
  const BorrowedShards shards(context_.group);
  for (ChangeLog& log : logs_) log.notes_moves = notes_moves;
}

}  // namespace sluice::cluster
