#include "io/protocol/http/no_leader_reply.h"

#include "io/protocol/http/date.h"
#include "io/protocol/http/response.h"
#include "io/protocol/no_leader.h"

namespace sluice {

// A proxy must tell this from a refusal, such as the 503 of a full table. nginx goes by the status, so this never has
// the 403 form, and Caddy goes by the header.
void write_http_no_leader(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  HttpStyle style = style_of(reply);
  style.is_403_form = false;
  HttpResponse response(out, style, 503);
  out.append("X-Sluice-Unavailable: no-leader\r\n");
  response.finish_with_error(http_date_line(batch.wall_ms), "NoLeader", kNoLeader);
}

}  // namespace sluice
