#include "io/cluster/receipts.h"

#include "io/cluster/check_wire.h"

namespace sluice::cluster {
namespace {

uint64_t batch_of(Frame answers) { return wire::Reader(answers.body).get<uint64_t>(); }

bool are_frames_of_answers(std::string_view bytes) {
  for (wire::Reader reader(bytes); !reader.finished();) {
    const auto body_bytes = reader.get<uint32_t>();
    reader.require(reader.get<FrameType>() == FrameType::answers && body_bytes >= sizeof(uint64_t));
    reader.bytes(body_bytes);
    if (reader.failed()) return false;
  }
  return true;
}

}  // namespace

void Receipts::Sender::confirm(uint64_t batch) {
  decided_batch_ = std::max(decided_batch_, batch);
  while (!frames_.empty()) {
    const Frame oldest = first_frame_of(frames_.view());
    if (batch_of(oldest) > batch) return;
    frames_.consume(oldest.bytes().size());
  }
}

std::string_view Receipts::Sender::find(uint64_t batch) const {
  for (std::string_view rest = frames_.view(); !rest.empty();) {
    const Frame frame = first_frame_of(rest);
    if (batch_of(frame) == batch) return frame.bytes();
    rest.remove_prefix(frame.bytes().size());
  }
  return {};
}

std::string_view Receipts::Sender::add(uint64_t batch, std::span<const Answer> answers) {
  decided_batch_ = batch;
  const size_t start = frames_.size();
  {
    FrameWriter writer(frames_, FrameType::answers);
    writer.put(batch);
    put_answers(frames_, answers);
  }
  return frames_.view().substr(start);
}

Receipts::Sender* Receipts::of_sender(uint64_t id, uint64_t now_ms) {
  if (senders_.size() == kMaxSenders && !senders_.contains(id)) {
    // A node that restarts again and again is a new sender each time.
    std::erase_if(senders_,
                  [&](const auto& each) { return each.second.used_ms_ != now_ms && each.second.frames_.empty(); });
    if (senders_.size() == kMaxSenders) return nullptr;
  }
  Sender& sender = senders_[id];
  sender.used_ms_ = now_ms;
  return &sender;
}

void Receipts::confirm(uint64_t id, uint64_t batch, uint64_t now_ms) {
  if (Sender* const sender = of_sender(id, now_ms)) sender->confirm(batch);
}

void Receipts::forget_old(uint64_t now_ms) {
  std::erase_if(senders_, [&](const auto& each) { return now_ms - each.second.used_ms_ >= kKeepMs; });
}

// A sender that has confirmed all is named too. A copy of an old batch may still be on its way, on a link that was cut.
void Receipts::write(FrameWriter& writer) const {
  for (const auto& [id, sender] : senders_)
    writer.put(id).put(sender.decided_batch_).put_long_text(sender.frames_.view());
}

void Receipts::take_in(std::string_view written, uint64_t now_ms) {
  for (wire::Reader reader(written); !reader.finished();) {
    const auto id = reader.get<uint64_t>();
    const auto decided_batch = reader.get<uint64_t>();
    const std::string_view frames = get_long_text(reader);
    if (reader.failed() || !are_frames_of_answers(frames)) return;
    Sender* const sender = of_sender(id, now_ms);
    if (sender == nullptr || sender->has_decided(decided_batch)) continue;
    sender->decided_batch_ = decided_batch;
    sender->frames_.clear();
    sender->frames_.append(frames);
  }
}

}  // namespace sluice::cluster
