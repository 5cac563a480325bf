#include "io/protocol/http/rls_routes.h"

#include "io/protocol/http/date.h"
#include "io/protocol/http/no_leader_reply.h"
#include "io/protocol/rls/json.h"

namespace sluice {
namespace {

void write_json_response(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  const RlsResponse response(reply, batch);
  if (response.is_unavailable()) return write_http_no_leader(reply, batch, out);
  HttpResponse(out, style_of(reply), response.is_over() ? 429 : 200)
      .finish_with_body(http_date_line(batch.wall_ms), "application/json", [&] {
        // Unlike the port's other answers it is escaped by character, so that a limit's name reads back as it was.
        JsonWriter json(out, JsonEscapes::ascii);
        write_rls_json(response, json);
      });
}

}  // namespace

void add_rls_json_call(std::string_view body, HttpStyle style, Batch& batch) {
  RlsJsonRoom room;
  RlsRequest request;
  const std::string_view cause = read_rls_json(body, room, request);
  if (!cause.empty()) return refuse_rls_json_call(batch.keep(cause), style, batch);
  ReplySlot reply = http_reply(write_json_response, style);
  const RlsFault fault = add_rls_checks(request, batch, reply);
  if (fault != RlsFault::none) return refuse_rls_json_call(describe(fault), style, batch);
  batch.add(reply);
}

void refuse_rls_json_call(std::string_view cause, HttpStyle style, Batch& batch) {
  count_rls_error(batch);
  batch.add(http_error(style, 400, cause));
}

void write_healthcheck(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  HttpResponse(out, style_of(reply), 200)
      .finish_with_body(http_date_line(batch.wall_ms), "text/plain; charset=utf-8", [&] { out.append("OK"); });
}

}  // namespace sluice
