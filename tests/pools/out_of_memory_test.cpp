// Memory runs out at each allocation of a request in turn. The pools must throw nothing at the control thread, and must
// come back with the change either whole or absent.
#include <cstdlib>
#include <new>
#include <thread>

#include "tests/pools/routes_fixture.h"

// ThreadSanitizer brings an operator new of its own, which cannot be replaced.
#ifndef SLUICE_THREAD_SANITIZER

namespace {

// While this is set, it counts down, and every allocation of this thread fails once it is 0.
thread_local std::optional<uint64_t> allocations_left;
thread_local bool has_run_out = false;

void* allocate(size_t bytes) noexcept {
  if (allocations_left == 0) {
    has_run_out = true;
    return nullptr;
  }
  if (allocations_left) --*allocations_left;
  return std::malloc(std::max<size_t>(bytes, 1));
}

}  // namespace

// These are not inlined, because the compiler would then warn that `new` is paired with `free`.
[[gnu::noinline]] void* operator new(size_t bytes) {
  void* memory = allocate(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return allocate(bytes); }
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace sluice::pools {
namespace {

class PoolsOutOfMemory : public PoolRoutes {
 protected:
  // Sends the request with memory for 0 allocations, then 1, and so on until it has enough. `check` runs after each.
  void starve(const AdminRequest& request, const std::function<void(bool succeeded)>& check) {
    uint64_t count = 0;
    for (has_run_out = true; has_run_out && !HasFailure(); ++count) {
      SCOPED_TRACE(request.method + ' ' + request.path + " with " + std::to_string(count) + " allocations");
      const auto status = std::make_shared<unsigned>(0);
      Respond respond = [status](const AdminResponse& response) { *status = response.status; };
      has_run_out = false;
      allocations_left = count;
      service_->handle(request, std::move(respond), now_ms_);
      allocations_left.reset();
      recover();
      EXPECT_EQ(status.use_count(), 1) << "the request is neither answered nor dropped";
      EXPECT_TRUE(has_run_out || *status == 200);
      check(*status == 200);
    }
    EXPECT_GT(count, 5);
  }

  // Returns once the pools answer again, and have saved everything.
  void recover() {
    while (call("POST", "/subscriptions/sub/providers/Microsoft.StandbyPool/register")["http"] != 200) {
      now_ms_ += 10;
      std::this_thread::yield();
    }
  }
};

TEST_F(PoolsOutOfMemory, AClaimIsMadeWholeOrNotAtAll) {
  make_pool();
  succeed(lease_all());
  uint64_t instance_count = 0;
  starve({"POST", kSet + "/claim", R"({"zone":"1"})"}, [&](bool succeeded) {
    Json view = ok("GET", kView)["properties"];
    if (succeeded) ++instance_count;
    EXPECT_EQ(view["instances"], instance_count);
    EXPECT_EQ(view["warm"], instance_count);
  });
}

TEST_F(PoolsOutOfMemory, AnEditIsMadeWholeOrNotAtAll) {
  make_pool();
  const char* const patch = R"({"sku":{"capacity":2},"properties":{"virtualMachineProfile":{"a":[{"token":"t"}]}}})";
  starve({"PATCH", kSet, patch}, [&](bool succeeded) {
    Json set = ok("GET", kSet);
    EXPECT_EQ(set["sku"]["capacity"], succeeded ? 2 : 0);
    EXPECT_EQ(set["properties"].contains("virtualMachineProfile"), succeeded);
  });
}

TEST_F(PoolsOutOfMemory, AListChangesNothing) {
  make_pool();
  const Json before = ok("GET", kSet);
  for (const std::string& path : {std::string("/v1/pools"), kSet.substr(0, kSet.rfind('/'))}) {
    ok("GET", path);
    starve({"GET", path}, [&](bool) { EXPECT_EQ(ok("GET", kSet), before); });
  }
}

}  // namespace
}  // namespace sluice::pools

#endif
