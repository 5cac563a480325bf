// The frames that a session sends.
#include <array>
#include <cassert>

#include "io/base/append.h"
#include "io/protocol/grpc/session.h"

namespace sluice::grpc {
namespace {

uint8_t* bytes_of(std::string_view text) { return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data())); }

nghttp2_nv copied_header(std::string_view static_name, std::string_view value) {
  return {bytes_of(static_name), bytes_of(value), static_name.size(), value.size(), NGHTTP2_NV_FLAG_NO_COPY_NAME};
}

nghttp2_nv static_header(std::string_view name, std::string_view value) {
  nghttp2_nv header = copied_header(name, value);
  header.flags |= NGHTTP2_NV_FLAG_NO_COPY_VALUE;
  return header;
}

class Decimal {
 public:
  explicit Decimal(unsigned number) : size_(detail::put(digits_, number) - digits_) {}
  [[nodiscard]] std::string_view view() const { return {digits_, size_}; }

 private:
  char digits_[detail::kMaxDigits];
  size_t size_;
};

// The headers of a call that fails. The trailers are the last two.
class ErrorHeaders {
 public:
  explicit ErrorHeaders(const Status& status)
      : http_status_(status.http_status),
        code_(static_cast<unsigned>(status.code)),
        message_(status.message),
        headers_{copied_header(":status", http_status_.view()), static_header("content-type", "application/grpc"),
                 status.http_status == 405 ? static_header("allow", "POST")
                                           : static_header("grpc-accept-encoding", "identity"),
                 copied_header("grpc-status", code_.view()), copied_header("grpc-message", message_.view())} {}
  ErrorHeaders(const ErrorHeaders&) = delete;

  int submit_as_whole_response(nghttp2_session* session, int32_t stream_id) const {
    return nghttp2_submit_response(session, stream_id, headers_.data(), headers_.size(), nullptr);
  }
  int submit_as_trailers(nghttp2_session* session, int32_t stream_id) const {
    return nghttp2_submit_trailer(session, stream_id, &headers_[headers_.size() - 2], 2);
  }

 private:
  Decimal http_status_;
  Decimal code_;
  EncodedMessage message_;
  std::array<nghttp2_nv, 5> headers_;
};

int submit_trailers(nghttp2_session* session, const Stream& stream) {
  if (!stream.status.is_ok()) return ErrorHeaders(stream.status).submit_as_trailers(session, stream.id);
  const nghttp2_nv trailer = static_header("grpc-status", "0");
  return nghttp2_submit_trailer(session, stream.id, &trailer, 1);
}

}  // namespace

struct Session::Sending {
  // nghttp2 asks for the payload of a DATA frame.
  static ssize_t give_data(nghttp2_session* raw, int32_t, uint8_t* out, size_t room, uint32_t* flags,
                           nghttp2_data_source* source, void* own) {
    Stream& stream = *static_cast<Stream*>(source->ptr);
    const bool is_finishing = stream.stage == Stream::Stage::finishing;
    if (stream.unsent.empty() && !is_finishing) return NGHTTP2_ERR_DEFERRED;
    const size_t count = stream.unsent.view().copy(reinterpret_cast<char*>(out), room);
    stream.unsent.consume(count);
    static_cast<Session*>(own)->guard_.note_sent_data();
    if (stream.unsent.empty() && is_finishing) {
      *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
      if (submit_trailers(raw, stream) != 0) return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
    return count;
  }
};

void Session::respond(Stream& stream, std::string_view message) {
  send(stream, message);
  stream.enter(Stream::Stage::finishing);
}

void Session::send(Stream& stream, std::string_view message) {
  assert(stream.stage == Stream::Stage::received || stream.stage == Stream::Stage::watching);
  has_failed_ = has_failed_ || !stream.unsent.append(message);
  if (has_failed_) return;
  if (stream.stage == Stream::Stage::watching) return note(nghttp2_session_resume_data(session_, stream.id));
  stream.enter(Stream::Stage::watching);
  const nghttp2_nv headers[] = {static_header(":status", "200"), static_header("content-type", "application/grpc")};
  const nghttp2_data_provider body{{.ptr = &stream}, Sending::give_data};
  note(nghttp2_submit_response(session_, stream.id, headers, std::size(headers), &body));
}

void Session::finish(Stream& stream, const Status& status) {
  assert(stream.stage < Stream::Stage::finishing && !status.is_ok());
  const bool has_begun = stream.stage == Stream::Stage::watching;
  stream.status = status;
  stream.enter(Stream::Stage::finishing);
  stream.request.drop_message();
  if (has_failed_) return;
  note(has_begun ? nghttp2_session_resume_data(session_, stream.id)
                 : ErrorHeaders(status).submit_as_whole_response(session_, stream.id));
}

void Session::reset(Stream& stream, nghttp2_error_code error) {
  stream.enter(Stream::Stage::reset);
  if (!has_failed_) note(nghttp2_submit_rst_stream(session_, 0, stream.id, error));
}

void Session::go_away(int32_t last_stream_id, nghttp2_error_code error, std::string_view cause) {
  if (!has_failed_) note(nghttp2_submit_goaway(session_, 0, last_stream_id, error, bytes_of(cause), cause.size()));
}

void Session::write(Buffer& out) {
  while (!has_failed_) {
    const uint8_t* bytes = nullptr;
    const ssize_t count = nghttp2_session_mem_send(session_, &bytes);
    has_failed_ = count < 0;
    if (count <= 0) return;
    out.append({reinterpret_cast<const char*>(bytes), static_cast<size_t>(count)});
  }
}

}  // namespace sluice::grpc
