#pragma once

#include <termios.h>

#include <cstddef>
#include <optional>
#include <string_view>

namespace sluice {

// Takes over the terminal on standard output, as top does, and gives it back when destroyed or suspended.
class Screen {
 public:
  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  [[nodiscard]] static size_t line_count();
  // Replaces what the screen shows. Text that does not fit is cut off.
  static void show(std::string_view text);

  enum class Event { kTimeout, kRedraw, kQuit };
  Event wait(int timeout_ms);

 private:
  void enter();
  void leave() const;

  int signal_fd_;
  std::optional<termios> keyboard_;  // the settings to restore, if standard input is a terminal
};

}  // namespace sluice
