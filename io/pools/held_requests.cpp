#include "io/pools/held_requests.h"

namespace sluice::pools {

void HeldRequests::add(RouteResult reply, Respond& respond, uint64_t deadline_ms) {
  unsaved_.push_back({std::move(reply), nullptr, deadline_ms});
  unsaved_.back().respond.swap(respond);
}

bool HeldRequests::is_full() const {
  size_t bytes = 0;
  for (const auto* exchanges : {&unsaved_, &being_saved_}) {
    for (const Exchange& exchange : *exchanges)
      bytes += exchange.reply.response ? exchange.reply.response->body.size() : 0;
  }
  return unsaved_.size() + being_saved_.size() >= kMaxUnsaved || bytes >= kMaxUnsavedBytes;
}

// Polls the newest request first. The oldest may come from a provisioner that has gone away, and orders that were
// leased to it would be stuck until their leases ran out.
void HeldRequests::poll(const RouteContext& context, bool all_time_is_up) {
  const uint64_t now_ms = context.fleet.fleet_state().now_ms();
  size_t kept_count = 0;
  bool has_room = !long_polls_.empty() && !is_full();
  for (auto next = long_polls_.begin(); next != long_polls_.end() && has_room;) {
    const auto exchange = next++;
    const bool time_is_up = all_time_is_up || now_ms >= exchange->deadline_ms || kept_count == kMaxLongPolls;
    exchange->reply.response = exchange->reply.poll(context, time_is_up);
    if (exchange->reply.response) {
      unsaved_.splice(unsaved_.end(), long_polls_, exchange);
      has_room = !is_full();
    } else {
      ++kept_count;
    }
  }
}

// Call once everything that these requests changed or saw is in the ledger. It sends the responses that are ready, and
// moves the other requests to the list of long polls.
void HeldRequests::release(std::list<Exchange>& exchanges) {
  while (!exchanges.empty()) {
    Exchange& exchange = exchanges.front();
    if (std::optional<AdminResponse>& response = exchange.reply.response) {
      send(exchange.respond, [&ready = *response] { return std::move(ready); });
      exchanges.pop_front();
    } else {
      exchange.saved = true;
      long_polls_.splice(long_polls_.begin(), exchanges, exchanges.begin());
    }
  }
}

void HeldRequests::refuse_unsaved(const AdminResponse& error) {
  while (!unsaved_.empty()) {
    const Exchange& exchange = unsaved_.front();
    if (exchange.saved && exchange.reply.poll_is_read_only) {
      standing_claims_.splice(standing_claims_.end(), unsaved_, unsaved_.begin());
    } else {
      send(exchange.respond, [&] { return error; });
      unsaved_.pop_front();
    }
  }
}

void HeldRequests::answer_standing_claims(const RouteContext& context) {
  for (const Exchange& exchange : standing_claims_) {
    send(exchange.respond, [&] { return exchange.reply.poll(context, true).value_or(AdminResponse{}); });
  }
  standing_claims_.clear();
}

void HeldRequests::refuse_all(const AdminResponse& error) {
  for (auto* exchanges : {&unsaved_, &being_saved_, &long_polls_, &standing_claims_}) {
    for (const Exchange& exchange : *exchanges) send(exchange.respond, [&] { return error; });
    exchanges->clear();
  }
}

}  // namespace sluice::pools
