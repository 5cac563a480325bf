#include "io/cluster/check_service.h"

#include "engine/admission/block.h"
#include "io/cluster/check_wire.h"
#include "io/worker/borrowed_shards.h"
#include "io/worker/borrowing.h"

namespace sluice::cluster {
namespace {

// A follower names only policies that it knows. So the leader has just dropped this one, and the follower will soon.
bool names_removed_policy(const Check& check, const Task& task) {
  return task.fault == Fault::unknown_policy && !check.policy.empty();
}

}  // namespace

CheckService::CheckService(Context& context) : context_(context) {
  context.links.listen(Purpose::checks, *this);
  checks_.reserve(Batch::kMaxChecks);
  tasks_.reserve(Batch::kMaxChecks);
  answers_.reserve(Batch::kMaxChecks);
}

std::optional<std::string_view> CheckService::answer(uint64_t sender, std::string_view body) {
  wire::Reader reader(body);
  const auto batch = reader.get<uint64_t>();
  const auto answered_batch = reader.get<uint64_t>();
  get_checks(reader, checks_);
  Receipts::Sender* const receipts = context_.receipts.of_sender(sender, context_.now_ms);
  if (!reader.finished() || receipts == nullptr) return std::nullopt;
  receipts->confirm(answered_batch);
  if (receipts->has_decided(batch)) return receipts->find(batch);
  if (receipts->is_full()) return std::nullopt;
  decide();
  return receipts->add(batch, answers_);
}

// The names are hashed before any shard is held. If a reload comes between, the tasks have to be made again.
void CheckService::decide() {
  WorkerGroup& group = context_.group;
  tasks_.resize(checks_.size());
  answers_.resize(checks_.size());
  for (;;) {
    const Rules& rules = group.reload.in_force();
    TaskMaker(rules.policies).make(checks_, checks_.size(), tasks_.data());
    uint64_t shard_bits = 0;
    bool has_removed_policy = false;
    for (size_t at = 0; at < checks_.size(); ++at) {
      shard_bits |= bit(shard_of(tasks_[at].subscription_key, group.size()));
      has_removed_policy |= names_removed_policy(checks_[at], tasks_[at]);
    }
    const BorrowedShards shards(group, shard_bits);
    if (&shards.rules() != &rules) continue;
    const uint64_t now_ns = shards.advance_clocks(context_.now_ns());
    return has_removed_policy ? decide_without_removed_policies(shards.all(), now_ns)
                              : decide_with_groups(shards.all(), tasks_, answers_, now_ns);
  }
}

// A request that a follower routed just before the reload must not fail. The limit that has gone admits it, and the
// rest of its group is decided as one.
void CheckService::decide_without_removed_policies(HeldShards shards, uint64_t now_ns) {
  std::vector<Task> kept;
  std::vector<size_t> places;
  for (size_t begin = 0, end = 0; begin < tasks_.size(); begin = end) {
    end = begin + count_with<Task>(tasks_, begin);
    const size_t first_kept = kept.size();
    for (size_t at = begin; at < end; ++at) {
      answers_[at] = {};
      if (names_removed_policy(checks_[at], tasks_[at])) continue;
      kept.push_back(tasks_[at]);
      places.push_back(at);
    }
    const size_t kept_count = kept.size() - first_kept;
    if (kept_count > 0 && kept_count < end - begin) kept[first_kept].group_size = kept_count;
  }
  std::vector<Answer> answers(kept.size());
  decide_with_groups(shards, kept, answers, now_ns);
  for (size_t at = 0; at < kept.size(); ++at) answers_[places[at]] = answers[at];
}

void CheckService::flush() {
  for (auto& [link, caller] : callers_) context_.links.send(link, caller.answers);
}

bool CheckService::on_called(LinkId link, const Identity& caller) {
  return callers_.try_emplace(link, Caller{caller.id}).second;
}

bool CheckService::on_frame(LinkId link, Frame frame) {
  if (!is_open_ || frame.type != FrameType::checks) return false;
  Caller& caller = callers_.at(link);
  if (context_.links.unsent_bytes(link) + caller.answers.size() > Receipts::kMaxBytesPerSender) return false;
  const std::optional<std::string_view> answers = answer(caller.id, frame.body);
  if (answers) caller.answers.append(*answers);
  return answers.has_value();
}

void CheckService::on_closed(LinkId link) { callers_.erase(link); }

}  // namespace sluice::cluster
