#include "io/cluster/admin_relay.h"

#include <algorithm>
#include <vector>

#include "io/base/contain.h"

namespace sluice::cluster {
namespace {

constexpr uint64_t kRetryEveryMs = 10;

bool is_read(const AdminRequest& request) { return request.method == "GET"; }

// Whether it does no harm to send it again when it is not known what became of it.
bool is_repeatable(const AdminRequest& request) {
  return is_read(request) || (!request.idempotency_key.empty() && request.path.ends_with("/claim"));
}

AdminResponse leader_lost() {
  return admin_error(503, "LeaderLost",
                     "the leader was lost before it answered, so a change may or may not have been made");
}

void write_response(Buffer& frame, uint64_t number, const AdminResponse& response) {
  const bool has_link = !response.operation_link.empty();
  FrameWriter writer(frame, has_link ? FrameType::admin_response_with_link : FrameType::admin_response);
  writer.put(number).put(static_cast<uint16_t>(response.status));
  writer.put_text(response.content_type).put_text(response.allow);
  if (has_link) writer.put_text(response.operation_link);
  writer.put_bytes(response.body);
}

}  // namespace

AdminRelay::AdminRelay(Context& context) : context_(context) { context.links.listen(Purpose::admin, *this); }

AdminRelay::~AdminRelay() {
  run_contained("answering the requests for the leader", [&] {
    for (const auto& [number, relayed] : requests_) {
      relayed.respond(relayed.is_under_way ? leader_lost()
                                           : admin_error(503, "ShuttingDown", "the server is stopping"));
    }
  });
}

void AdminRelay::add(AdminRequest request, Respond respond) {
  if (requests_.size() == kMaxRequests || request_bytes_ > kMaxRequestBytes) {
    return respond(admin_error(503, "TooManyPending", "too many requests wait for the cluster's leader"));
  }
  request_bytes_ += request.body.size();
  requests_.emplace(++last_number_,
                    Relayed{std::move(request), std::move(respond), context_.now_ms + kWaitForLeaderMs});
}

void AdminRelay::send_more(const Peers& peers, const Peer* leader, bool leads) {
  for (auto next = outward_.begin(); next != outward_.end();) {
    const auto [node_id, link] = *next++;
    if (peers.reached_with_id(node_id) != nullptr) continue;
    context_.links.close(link);
    on_closed(link);
  }
  size_t read_count = 0;
  for (auto next = requests_.begin(); next != requests_.end();) {
    auto& [number, relayed] = *next++;
    if (is_read(relayed.request) && ++read_count > kMaxReadsUnderWay) continue;
    if (relayed.is_under_way || context_.now_ms < relayed.not_before_ms) continue;
    if (leads || leader != nullptr) {
      send(number, relayed, leader);
    } else if (context_.now_ms >= relayed.deadline_ms) {
      finish(number, admin_error(503, "NoLeader", "this node cannot reach a leader; the request was not carried out"));
    }
  }
}

// A request names the instant, by the leader's clock, at which this node gives up on a silent leader. If it arrived
// later than that, it could undo a change that the client has made since.
void AdminRelay::send(uint64_t number, Relayed& relayed, const Peer* leader) {
  relayed.is_under_way = true;
  relayed.link = 0;
  if (leader == nullptr) {
    return context_.host.answer_as_leader(
        relayed.request, [this, number](AdminResponse response) { finish(number, std::move(response)); });
  }
  LinkId& link = outward_[leader->status.id];
  if (link == 0) link = context_.links.open(leader->address, Purpose::admin, *this);
  relayed.link = link;
  const AdminRequest& request = relayed.request;
  Buffer frame;
  FrameWriter(frame, FrameType::admin_request)
      .put(number)
      .put(leader->status.now_ns + kSilenceLimitMs * kNsPerMs * context_.self.time_scale)
      .put(uint8_t{request.is_from_operator})
      .put_text(request.method)
      .put_text(request.path)
      .put_text(request.query)
      .put_text(request.host)
      .put_text(request.idempotency_key)
      .put_bytes(request.body);
  context_.links.send(link, frame);
}

void AdminRelay::finish(uint64_t number, AdminResponse response) {
  const auto found = requests_.find(number);
  if (found == requests_.end()) return;
  Relayed& relayed = found->second;
  if (response.status == kMisdirected) {
    if (context_.now_ms < relayed.deadline_ms) {
      relayed.is_under_way = false;
      relayed.not_before_ms = context_.now_ms + kRetryEveryMs;
      return;
    }
    response = admin_error(503, "NoLeader", "the lead is changing hands; try again");
  }
  const Respond respond = std::move(relayed.respond);
  request_bytes_ -= relayed.request.body.size();
  requests_.erase(found);
  respond(std::move(response));
}

bool AdminRelay::read_request(LinkId link, std::string_view body) {
  wire::Reader reader(body);
  const auto number = reader.get<uint64_t>();
  const bool is_late = reader.get<uint64_t>() <= context_.now_ns();
  AdminRequest request;
  request.is_from_operator = reader.get<uint8_t>() != 0;
  for (std::string* text : {&request.method, &request.path, &request.query, &request.host, &request.idempotency_key}) {
    *text = reader.text();
  }
  request.body = reader.rest();
  const auto unanswered = unanswered_by_caller_.find(link);
  if (reader.failed() || request.body.size() > kMaxRequestBytes || unanswered == unanswered_by_caller_.end() ||
      ++unanswered->second > kMaxRequests || context_.links.unsent_bytes(link) > kMaxBodyBytes) {
    return false;
  }
  const auto respond = [this, link, number](const AdminResponse& response) {
    const auto caller = unanswered_by_caller_.find(link);
    if (caller == unanswered_by_caller_.end()) return;
    --caller->second;
    Buffer frame;
    write_response(frame, number, response);
    context_.links.send(link, frame);
  };
  is_late ? respond({kMisdirected}) : context_.host.answer_as_leader(std::move(request), respond);
  return true;
}

bool AdminRelay::on_called(LinkId link, const Identity&) { return unanswered_by_caller_.emplace(link, 0).second; }

bool AdminRelay::on_frame(LinkId link, Frame frame) {
  if (frame.type == FrameType::admin_request) return read_request(link, frame.body);
  wire::Reader reader(frame.body);
  const auto found = requests_.find(reader.get<uint64_t>());
  AdminResponse response{.status = reader.get<uint16_t>()};
  response.content_type = reader.text();
  response.allow = reader.text();
  const bool has_link = frame.type == FrameType::admin_response_with_link;
  if (has_link) response.operation_link = reader.text();
  response.body = reader.rest();
  // These three go into the head of an HTTP reply.
  const bool is_one_line =
      (response.content_type + response.allow + response.operation_link).find_first_of("\r\n") == std::string::npos;
  reader.require((has_link || frame.type == FrameType::admin_response) && response.status >= 200 &&
                 response.status < 600 && is_one_line);
  if (reader.failed() || found == requests_.end() || found->second.link != link) return false;
  finish(found->first, std::move(response));
  return true;
}

void AdminRelay::on_closed(LinkId link) {
  unanswered_by_caller_.erase(link);
  std::erase_if(outward_, [&](const auto& each) { return each.second == link; });
  for (auto next = requests_.begin(); next != requests_.end();) {
    auto& [number, relayed] = *next++;
    if (!relayed.is_under_way || relayed.link != link) continue;
    finish(number, is_repeatable(relayed.request) ? AdminResponse{kMisdirected} : leader_lost());
  }
}

}  // namespace sluice::cluster
