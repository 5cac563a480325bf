#include "io/base/contain.h"

#include <atomic>
#include <chrono>
#include <new>

#include "io/base/log.h"

namespace sluice {

std::string cause_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::bad_alloc&) {
    return "out of memory";
  } catch (const std::exception& thrown) {
    return thrown.what();
  } catch (...) {
    return "an unknown exception";
  }
}

void log_failure(std::string_view what, const std::exception_ptr& error) noexcept {
  // What fails once for want of memory fails many times, so at most one line is written each second.
  static std::atomic<int64_t> last_logged_s = -1;
  const int64_t now_s = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::seconds(1);
  if (last_logged_s.exchange(now_s) == now_s) return;
  try {
    log_warning(std::string(what) + " failed (" + cause_of(error) + "); decisions go on");
  } catch (...) {
    last_logged_s = -1;  // the next failure may find the memory
  }
}

}  // namespace sluice
