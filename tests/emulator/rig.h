// An emulator under a clock that the test moves, with one resource group in westus.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "io/azure/emulator/document.h"
#include "io/azure/emulator/emulator.h"

namespace sluice::emulator {

inline const std::string kOrigin = "https://127.0.0.1:8443";
inline const std::string kCompute = "/subscriptions/sub/providers/Microsoft.Compute";
inline const std::string kGroup = "/subscriptions/sub/resourceGroups/group";
inline const std::string kVms = kGroup + "/providers/Microsoft.Compute/virtualMachines";
inline const std::string kVm = kVms + "/vm";
inline const std::string kWest = R"({"location":"westus"})";
inline constexpr uint64_t kStartMs = 1'800'000'000'000;
inline constexpr uint64_t kOperationMs = EmulatorSettings{}.operation_ms;

struct Reply : https::Response {
  [[nodiscard]] std::string text(std::string_view path) const { return Document(body).text(path); }
  [[nodiscard]] std::string json(std::string_view path) const { return Document(body).json(path); }
  // "404 ResourceNotFound"
  [[nodiscard]] std::string error() const { return std::to_string(status) + ' ' + text("error.code"); }
  [[nodiscard]] std::string_view remaining() const { return header("x-ms-ratelimit-remaining-resource"); }
  [[nodiscard]] std::string_view operation() const { return header("Azure-AsyncOperation"); }

  // One member of each element of an array.
  [[nodiscard]] std::vector<std::string> each(const std::string& array, const char* member) const {
    const Document document(body);
    std::vector<std::string> values(document.array_size(array));
    for (size_t at = 0; at < values.size(); ++at) {
      values[at] = document.text(array + '.' + std::to_string(at) + '.' + member);
    }
    return values;
  }
};

class Rig {
 public:
  explicit Rig(const std::string& toml = "", EmulatorOptions options = {}) : options_(std::move(options)) {
    options_.config = parse_config(toml, "test.toml");
    options_.start_ms = kStartMs;
    emulator_ = std::make_unique<Emulator>(options_);
    call("PUT", kGroup, kWest);
  }

  // `target` may be a link.
  Reply call(std::string method, std::string_view target, std::string body = {}, const std::string& token = "dummy") {
    if (target.starts_with(kOrigin)) target.remove_prefix(kOrigin.size());
    const https::Request request{
        {{{"Authorization", "Bearer " + token}}, std::move(body)}, std::move(method), std::string(target), kOrigin};
    return {emulator_->handle(request, now_ms_)};
  }

  // A call that must succeed, and the time that its operation takes.
  Reply finish(std::string method, std::string_view target, std::string body = {}) {
    Reply reply = call(std::move(method), target, std::move(body));
    EXPECT_LT(reply.status, 300) << target << ": " << reply.body;
    pass(options_.config.emulator.operation_ms);
    return reply;
  }

  // How many of that many calls are not throttled.
  int admitted(int count, const std::string& method, std::string_view target, const std::string& body = "{}") {
    int passed = 0;
    while (count-- > 0) passed += call(method, target, body).status != 429 ? 1 : 0;
    return passed;
  }

  void pass(uint64_t duration_ms) { emulator_->tick(now_ms_ += duration_ms); }

 private:
  EmulatorOptions options_;
  std::unique_ptr<Emulator> emulator_;
  uint64_t now_ms_ = kStartMs;
};

}  // namespace sluice::emulator
