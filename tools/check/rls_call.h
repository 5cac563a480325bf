// A call of Envoy's rate-limit service from the command line, and the two ways of having it answered.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/protocol/native/rls_frames.h"
#include "tools/asking.h"

namespace sluice {

// Its texts are views.
struct RlsCall {
  std::string_view domain = {};
  std::vector<std::vector<RlsEntry>> descriptors = {};
  uint64_t hits = 1;  // of each descriptor
  bool is_refund = false;
};

class RlsAnswer {
 public:
  // Throws std::runtime_error, naming the cause and the cure, unless the reply explains the call.
  RlsAnswer(const wire::Frame& reply, const RlsCall& call);

  [[nodiscard]] bool has_flag(uint8_t flag) const { return (body_.flags & flag) != 0; }
  [[nodiscard]] const std::vector<RlsExplanation>& explanations() const { return body_.explanations; }
  // What the rules decided, in the terms of Sluice's other checks. A server in shadow admits whatever this is.
  [[nodiscard]] const GroupAnswer& by_rules() const { return by_rules_; }
  [[nodiscard]] GroupAnswer outcome() const { return has_flag(wire::kRlsIsOver) ? by_rules_ : GroupAnswer{}; }

 private:
  std::unique_ptr<const std::string> bytes_;  // that the explanations point into, wherever this object moves
  wire::RlsExplainedBody body_;
  GroupAnswer by_rules_;
};

// If the server is silent under --on-silence admit, it says so on standard error and returns nothing. Any other failure
// throws.
std::optional<RlsAnswer> ask_server(const RlsCall& call, const AskingOptions& options);

// Answers as a server would that had these rules, and had counted nothing yet.
RlsAnswer ask_rules(const RlsCall& call, RlsConfiguration configuration);

}  // namespace sluice
