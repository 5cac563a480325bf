#pragma once

#include <boost/intrusive/list_hook.hpp>
#include <cstdint>

#include "io/protocol/grpc/block_pool.h"
#include "io/protocol/grpc/request.h"
#include "io/protocol/grpc/status.h"

namespace sluice::grpc {

// One call, from its first header until HTTP/2 closes its stream.
struct Stream : boost::intrusive::list_base_hook<> {
  // A stream only moves down this list.
  enum class Stage : uint8_t {
    receiving,
    received,   // its request has ended or failed, and awaits an answer
    watching,   // its response has begun, and may get more messages
    finishing,  // its status is settled; what the client still sends is dropped
    reset,
  };

  Stream(int32_t its_id, BlockPool& pool) : id(its_id), request(pool), unsent(pool) {}

  void enter(Stage next) {
    stage = next;
    waited_s = 0;
  }

  int32_t id;
  Stage stage = Stage::receiving;
  uint8_t waited_s = 0;              // for the client, in this stage
  bool is_watching_service = false;  // as opposed to a name that is not known
  Status status;
  Request request;
  PooledBytes unsent;  // of its response's messages
};

}  // namespace sluice::grpc
