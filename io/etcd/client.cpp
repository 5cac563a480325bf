#include "io/etcd/client.h"

#include "io/etcd/gateway.h"
#include "io/etcd/watch.h"

namespace sluice::etcd {
namespace {

Reply accepted(Reply reply) {
  if (reply.code != Code::ok) throw Error("etcd refuses: " + reply.error, false);
  return reply;
}

}  // namespace

KeyRange with_prefix(const std::string& prefix) {
  const std::string zero(1, '\0');  // the first key, and as an end, none
  std::string end = prefix;
  while (end.ends_with('\xFF')) end.pop_back();
  if (end.empty()) return {prefix.empty() ? zero : prefix, zero};
  end.back() = static_cast<char>(end.back() + 1);
  return {prefix, end};
}

class Client::Parts {
 public:
  explicit Parts(const Options& options) : gateway(options) {}

  Reply send(Reply (Gateway::*how)(const Request&, Wait), const Request& request, Duration timeout) {
    try {
      return (gateway.*how)(request, {Clock::now() + timeout, &cancellation});
    } catch (const Interrupted&) {
      throw Error("the call to etcd was cancelled", true);
    }
  }
  Reply ask(const Request& request, Duration timeout) { return send(&Gateway::ask, request, timeout); }

  Gateway gateway;
  Watch watch{gateway};
  Interruption interruption;
  Interruption cancellation;
};

Client::Client(const Options& options) : parts_(std::make_unique<Parts>(options)) {}
Client::~Client() = default;

Listing Client::get(const KeyRange& range, Duration timeout, uint64_t limit, uint64_t revision) {
  return accepted(parts_->ask(range_request(range, limit, revision), timeout)).listing;
}

std::optional<uint64_t> Client::commit(const Transaction& transaction, Duration timeout) {
  const Reply reply = parts_->send(&Gateway::change, transaction_request(transaction), timeout);
  // etcd applies the very change that fills its quota, and answers with this error all the same.
  if (reply.error.ends_with("database space exceeded")) throw Error("etcd is full: " + reply.error, true);
  return accepted(reply).has_succeeded ? std::optional(reply.listing.revision) : std::nullopt;
}

bool Client::await_change(const KeyRange& range, uint64_t after_revision, Duration timeout) {
  if (parts_->interruption.take()) return false;
  try {
    return parts_->watch.await_change(range, after_revision, {Clock::now() + timeout, &parts_->interruption});
  } catch (const Interrupted&) {
    return false;
  }
}

void Client::compact(uint64_t revision, Duration timeout) {
  const Reply reply = parts_->ask(compaction_request(revision), timeout);
  if (!reply.error.ends_with("has been compacted")) accepted(reply);
}

// A lease whose grant was not heard of ends by itself, so asking again does no harm.
uint64_t Client::grant_lease(std::chrono::seconds time_to_live, Duration timeout) {
  return accepted(parts_->ask(grant_request(time_to_live), timeout)).lease;
}

bool Client::renew_lease(uint64_t lease, Duration timeout) {
  return accepted(parts_->ask(renewal_request(lease), timeout)).time_to_live_s != 0;
}

void Client::revoke_lease(uint64_t lease, Duration timeout) {
  const Reply reply = parts_->ask(revocation_request(lease), timeout);
  if (reply.code != Code::not_found) accepted(reply);
}

void Client::interrupt() { parts_->interruption.raise(); }

void Client::cancel() {
  parts_->cancellation.raise();
  interrupt();
}

}  // namespace sluice::etcd
