// Setting up a session, and what it does with the frames that come.
#include <cstring>
#include <memory>
#include <new>
#include <utility>

#include "io/protocol/grpc/session.h"

namespace sluice::grpc {
namespace {

std::string_view text_of(const uint8_t* bytes, size_t count) { return {reinterpret_cast<const char*>(bytes), count}; }

nghttp2_mem allocator_of(BlockPool& pool) {
  return {
      .mem_user_data = &pool,
      .malloc = [](size_t bytes, void* own) { return static_cast<BlockPool*>(own)->allocate(bytes); },
      .free = [](void* memory, void* own) { static_cast<BlockPool*>(own)->free(memory); },
      .calloc =
          [](size_t count, size_t bytes, void* own) {
            void* const memory = static_cast<BlockPool*>(own)->allocate(count * bytes);
            return memory != nullptr ? std::memset(memory, 0, count * bytes) : nullptr;
          },
      .realloc = [](void* memory, size_t bytes,
                    void* own) { return static_cast<BlockPool*>(own)->reallocate(memory, bytes); },
  };
}

constexpr nghttp2_settings_entry kSettings[] = {
    {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxStreams},
    {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kStreamWindowBytes},
    {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, kMaxHeaderBytes},
    // So nghttp2 keeps no tree of priorities, which a client could make it fill and shuffle.
    {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1},
};

}  // namespace

// nghttp2's callbacks.
struct Session::Receiving {
  static Session& self(void* own) { return *static_cast<Session*>(own); }

  static int begin_headers(nghttp2_session* raw, const nghttp2_frame* frame, void* own) {
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST) return 0;
    Session& session = self(own);
    void* const memory = session.pool_.allocate(sizeof(Stream));
    if (memory == nullptr) return NGHTTP2_ERR_CALLBACK_FAILURE;
    session.last_found_ = new (memory) Stream(frame->hd.stream_id, session.pool_);
    session.streams_.push_back(*session.last_found_);
    session.guard_.note_stream();
    return nghttp2_session_set_stream_user_data(raw, frame->hd.stream_id, session.last_found_);
  }

  static int take_header(nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name, size_t name_bytes,
                         const uint8_t* value, size_t value_bytes, uint8_t, void* own) {
    Session& session = self(own);
    Stream* const stream = session.find(frame->hd.stream_id);
    if (stream == nullptr) return 0;
    // Trailers count towards the limit, but mean nothing.
    if (frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
      stream->request.add_header(text_of(name, name_bytes), text_of(value, value_bytes));
    } else {
      stream->request.count_header(name_bytes + value_bytes);
    }
    if (!stream->request.has_excess_headers()) return 0;
    session.guard_.note_excess_header(name_bytes + value_bytes);
    return session.guard_.is_flooded() ? NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE : 0;
  }

  static int take_data(nghttp2_session*, uint8_t, int32_t stream_id, const uint8_t* bytes, size_t count, void* own) {
    Stream* const stream = self(own).find(stream_id);
    if (stream == nullptr || stream->stage != Stream::Stage::receiving) return 0;
    stream->status = stream->request.add_data(text_of(bytes, count));
    if (!stream->status.is_ok()) hand_over(self(own), *stream);
    return 0;
  }

  static int end_frame(nghttp2_session*, const nghttp2_frame* frame, void* own) {
    if (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA) return 0;
    Stream* const stream = self(own).find(frame->hd.stream_id);
    if (stream == nullptr || stream->stage != Stream::Stage::receiving) return 0;
    const bool is_last = (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    if (frame->hd.type == NGHTTP2_HEADERS) stream->status = stream->request.end_headers();
    if (is_last && stream->status.is_ok()) stream->status = stream->request.end();
    if (stream->request.is_malformed() || (is_last && stream->status.is_ok() && !stream->request.has_stated_length())) {
      self(own).reset(*stream, NGHTTP2_PROTOCOL_ERROR);
    } else if (is_last || !stream->status.is_ok()) {
      hand_over(self(own), *stream);
    }
    return 0;
  }

  static int close_stream(nghttp2_session*, int32_t stream_id, uint32_t, void* own) {
    if (Stream* const stream = self(own).find(stream_id)) self(own).destroy(*stream);
    return 0;
  }

  static void hand_over(Session& session, Stream& stream) {
    stream.enter(Stream::Stage::received);
    session.received_ = &stream;
  }

  // Returns nghttp2's result.
  static int start(Session& session) {
    nghttp2_session_callbacks* callbacks = nullptr;
    if (const int error = nghttp2_session_callbacks_new(&callbacks)) return error;
    const std::unique_ptr<nghttp2_session_callbacks, void (*)(nghttp2_session_callbacks*)> owned_callbacks(
        callbacks, nghttp2_session_callbacks_del);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, take_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, take_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, end_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, close_stream);

    nghttp2_option* options = nullptr;
    if (const int error = nghttp2_option_new(&options)) return error;
    const std::unique_ptr<nghttp2_option, void (*)(nghttp2_option*)> owned_options(options, nghttp2_option_del);
    nghttp2_option_set_no_recv_client_magic(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    // Request checks the headers. nghttp2's checks refuse an :authority such as outbound|8081||ratelimit, which is what
    // Envoy sends under Istio.
    nghttp2_option_set_no_http_messaging(options, 1);
    // FloodGuard takes the place of these two. By default nghttp2 hangs up at 33 resets a second, which an Envoy passes
    // as soon as its calls time out.
    nghttp2_option_set_stream_reset_rate_limit(options, UINT64_MAX, 0);
    nghttp2_option_set_max_outbound_ack(options, SIZE_MAX);

    nghttp2_mem allocator = allocator_of(session.pool_);
    nghttp2_session* made = nullptr;
    if (const int error = nghttp2_session_server_new3(&made, callbacks, &session, options, &allocator)) return error;
    session.session_ = made;
    if (const int error = nghttp2_submit_settings(made, 0, kSettings, std::size(kSettings))) return error;
    return nghttp2_session_set_local_window_size(made, 0, 0, kConnectionWindowBytes);
  }
};

Session::Session(BlockPool& pool, FloodGuard& guard) : pool_(pool), guard_(guard) {
  has_failed_ = Receiving::start(*this) != 0;
}

Session::~Session() {
  nghttp2_session_del(session_);
  while (!streams_.empty()) destroy(streams_.front());
}

Stream* Session::receive(std::string_view bytes) {
  if (has_failed_) return nullptr;
  has_failed_ = nghttp2_session_mem_recv(session_, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()) < 0;
  return has_failed_ ? nullptr : std::exchange(received_, nullptr);
}

Stream* Session::find(int32_t stream_id) {
  if (last_found_ != nullptr && last_found_->id == stream_id) return last_found_;
  if (has_failed_) return nullptr;
  return last_found_ = static_cast<Stream*>(nghttp2_session_get_stream_user_data(session_, stream_id));
}

void Session::destroy(Stream& stream) {
  last_found_ = nullptr;
  if (received_ == &stream) received_ = nullptr;
  streams_.erase(streams_.iterator_to(stream));
  stream.~Stream();
  pool_.free(&stream);
}

bool Session::has_ended() const {
  return has_failed_ || (nghttp2_session_want_read(session_) == 0 && nghttp2_session_want_write(session_) == 0);
}

}  // namespace sluice::grpc
