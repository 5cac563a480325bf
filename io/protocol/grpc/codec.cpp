// The life of a connection: its preface, its deadlines and the ways in which it ends.
#include "io/protocol/grpc/codec.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "io/protocol/grpc/services.h"
#include "io/protocol/grpc/session.h"
#include "io/protocol/grpc/turning_away.h"

namespace sluice::grpc {
namespace {

static_assert(kPatienceS == 10, "the messages below name it");

// Why the server ends a connection.
struct Farewell {
  Codec::Next next;
  nghttp2_error_code error;
  std::string_view cause;
};
constexpr Farewell kStopping{Codec::Next::close, NGHTTP2_NO_ERROR, "the server is stopping"};
constexpr Farewell kFlooded{Codec::Next::close_flooding_peer, NGHTTP2_ENHANCE_YOUR_CALM,
                            "too many frames or headers that serve no call"};
constexpr Farewell kLate{Codec::Next::close_late_peer, NGHTTP2_PROTOCOL_ERROR,
                         "a frame did not arrive within the limit of 10 seconds"};

// It uses all its input and never says that it is within a request, because the worker's deadline is for one request at
// a time. Here some request may always be unfinished, and each has a deadline of its own.
class GrpcCodec final : public Codec {
 public:
  size_t read(std::string_view input, Batch& batch) override {
    std::string_view rest = input;
    if (!session_ && !read_preface(rest, batch)) return input.size();
    while (!rest.empty() && !batch.full() && !is_cutting_off()) read_piece(splitter_.cut(rest), batch);
    return is_cutting_off() ? input.size() : input.size() - rest.size();
  }

  void write_replies(std::span<const ReplySlot> replies, const Batch& batch, Buffer& out) override {
    if (!session_) return Codec::write_replies(replies, batch, out);
    for (const ReplySlot& reply : replies) answer(reply, batch, *session_, out);
    awaited_count_ -= replies.size();
    session_->write(out);
  }

  Next write_unprompted(uint64_t now_ms, Buffer& out) override {
    guard_.note_time(now_ms);
    if (now_ms >= next_second_ms_) {
      next_second_ms_ = now_ms + 1'000;
      count_second();
    }
    if (!session_) return write_without_session(out);
    session_->write(out);
    if (farewell_ != nullptr && awaited_count_ == 0) {
      if (!std::exchange(has_gone_away_, true)) go_away(out);
      if (is_cutting_off()) return farewell_->next;
    }
    if (session_->has_failed()) return Next::close_flooding_peer;
    return session_->has_ended() ? Next::close : Next::go_on;
  }

  bool on_stop() override {
    if (farewell_ == nullptr) farewell_ = &kStopping;
    return true;
  }

  [[nodiscard]] std::string refusal(std::string_view cause) const override { return refusal_frame(cause); }

  [[nodiscard]] size_t held_bytes() const override {
    const bool is_idle = session_ && session_->stream_count() <= 1;  // that one may watch the health
    const size_t own_bytes = is_idle ? std::clamp(pool_.used_bytes(), kOrdinaryBytes, kMaxIdleBytes) : kOrdinaryBytes;
    return pool_.total_bytes() - std::min(pool_.total_bytes(), own_bytes);
  }

 private:
  // Returns true once the session has begun. Until then nothing is sent, so that an HTTP/1 client can be answered.
  bool read_preface(std::string_view& input, Batch& batch) {
    const std::string_view part = input.substr(0, preface_.size());
    if (!preface_.starts_with(part)) {
      batch.add(ReplySlot{.text = kNotHttp2Response, .close = true});
      ++batch.malformed_count;
      return false;
    }
    preface_.remove_prefix(part.size());
    input.remove_prefix(part.size());
    if (!preface_.empty()) return false;
    session_.emplace(pool_, guard_);
    frame_waited_s_ = 0;
    return true;
  }

  Next write_without_session(Buffer& out) {
    if (farewell_ == nullptr) return Next::go_on;
    if (!std::exchange(has_gone_away_, true)) out.append(parting_frames(farewell_->error, farewell_->cause));
    return farewell_->next;
  }

  void read_piece(const FrameSplitter::Piece& piece, Batch& batch) {
    if (piece.bytes.empty()) return;  // nghttp2 may count even an empty read as a CONTINUATION
    if (piece.has_head) guard_.note_frame(FrameHead(piece.bytes.data()));
    if (!splitter_.is_within_frame()) frame_waited_s_ = 0;
    Stream* const stream = guard_.is_flooded() ? nullptr : session_->receive(piece.bytes);
    if (guard_.is_flooded()) farewell_ = &kFlooded;
    if (stream == nullptr) return;
    if (farewell_ != nullptr) return session_->reset(*stream, NGHTTP2_REFUSED_STREAM);
    last_served_id_ = std::max(last_served_id_, stream->id);
    const size_t reply_count = batch.replies().size();
    serve(*stream, *session_, batch);
    awaited_count_ += batch.replies().size() - reply_count;
  }

  void count_second() {
    pool_.trim();
    const bool is_within_frame = session_ ? splitter_.is_within_frame() : preface_.size() < NGHTTP2_CLIENT_MAGIC_LEN;
    if (is_within_frame && ++frame_waited_s_ > kPatienceS && !is_cutting_off()) farewell_ = &kLate;
    if (!session_) return;
    for (Stream& stream : session_->streams()) {
      const bool awaits_client = stream.stage == Stream::Stage::receiving || stream.stage == Stream::Stage::finishing ||
                                 !stream.unsent.empty();
      if (!awaits_client || ++stream.waited_s <= kPatienceS) continue;
      if (stream.stage == Stream::Stage::receiving) {
        session_->finish(stream,
                         {Code::deadline_exceeded, "the request did not arrive within the limit of 10 seconds"});
      } else {
        // A client that has its whole response has only failed to end its request.
        session_->reset(stream, stream.unsent.empty() ? NGHTTP2_NO_ERROR : NGHTTP2_CANCEL);
      }
    }
  }

  // Every call that was served has been answered. The others are refused, which lets the client send them elsewhere.
  void go_away(Buffer& out) {
    for (Stream& stream : session_->streams()) {
      if (stream.stage == Stream::Stage::receiving) session_->reset(stream, NGHTTP2_REFUSED_STREAM);
      if (stream.stage == Stream::Stage::watching && farewell_ == &kStopping) end_watch(stream, *session_);
    }
    session_->write(out);  // or GOAWAY would overtake the watchers' messages
    session_->go_away(last_served_id_, farewell_->error, farewell_->cause);
    session_->write(out);
  }

  // When the server stops, it goes on reading, since a response may be waiting for a window.
  [[nodiscard]] bool is_cutting_off() const { return farewell_ != nullptr && farewell_ != &kStopping; }

  std::string_view preface_ = NGHTTP2_CLIENT_MAGIC;  // what is still to come of it
  FrameSplitter splitter_;
  FloodGuard guard_;
  BlockPool pool_;
  std::optional<Session> session_;
  size_t awaited_count_ = 0;  // replies that are in batches
  int32_t last_served_id_ = 0;
  uint64_t next_second_ms_ = 0;
  uint32_t frame_waited_s_ = 0;
  const Farewell* farewell_ = nullptr;
  bool has_gone_away_ = false;
};

}  // namespace
}  // namespace sluice::grpc

std::unique_ptr<sluice::Codec> sluice::make_grpc_codec() { return std::make_unique<grpc::GrpcCodec>(); }
