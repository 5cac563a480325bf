#pragma once

#include <atomic>
#include <cassert>
#include <functional>

namespace sluice {

// A function that the control thread wants run on something that only a worker may touch. There is one at a time.
template <class Target>
class ControlCall {
 public:
  using Function = std::function<void(Target&)>;

  // The control thread posts, gets a worker's attention, and then waits. The function must live until await() returns.
  void post(const Function& function) {
    [[maybe_unused]] const Function* const earlier = function_.exchange(&function);
    assert(earlier == nullptr);
  }
  void await() const {
    while (const Function* const function = function_) function_.wait(function);
  }

  void run_if_posted(Target& target) {
    const Function* const function = function_;
    if (function == nullptr) return;
    (*function)(target);
    function_ = nullptr;
    function_.notify_one();
  }

 private:
  std::atomic<const Function*> function_ = nullptr;
};

}  // namespace sluice
