#include "tools/stats/screen.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <string>

namespace sluice {
namespace {

// kEnter switches to the terminal's alternate screen, hides the cursor and turns off line wrapping. kLeave undoes that.
constexpr const char* kEnter = "\033[?1049h\033[?25l\033[?7l";
constexpr const char* kLeave = "\033[?7h\033[?25h\033[?1049l";
constexpr const char* kHome = "\033[H";
constexpr const char* kClearLine = "\033[K";
constexpr const char* kClearBelow = "\033[J";

void write_now(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

int catch_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT, SIGTSTP, SIGWINCH}) sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return signalfd(-1, &signals, SFD_CLOEXEC);
}

}  // namespace

Screen::Screen() : signal_fd_(catch_signals()) { enter(); }

Screen::~Screen() {
  leave();
  close(signal_fd_);
}

void Screen::enter() {
  if (termios modes{}; tcgetattr(STDIN_FILENO, &modes) == 0) {
    keyboard_ = modes;
    modes.c_lflag &= ~(ICANON | ECHO);
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  }
  write_now(kEnter);
}

void Screen::leave() const {
  write_now(kLeave);
  if (keyboard_) tcsetattr(STDIN_FILENO, TCSANOW, &*keyboard_);
}

size_t Screen::line_count() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 ? size.ws_row : 24;
}

void Screen::show(std::string_view text) {
  std::string frame = kHome;
  for (size_t lines_left = line_count(); !text.empty(); frame += '\n') {
    const std::string_view line = text.substr(0, text.find('\n'));
    frame.append(kClearLine).append(line);
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (--lines_left == 0) return write_now(frame);
  }
  write_now(frame + kClearBelow);
}

Screen::Event Screen::wait(int timeout_ms) {
  std::array<pollfd, 2> sources{{{signal_fd_, POLLIN}, {keyboard_ ? STDIN_FILENO : -1, POLLIN}}};
  if (poll(sources.data(), sources.size(), timeout_ms) == 0) return Event::kTimeout;
  if (sources[1].revents != 0) {
    char key = 0;
    return read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q' ? Event::kQuit : Event::kRedraw;
  }
  signalfd_siginfo signal{};
  if (sources[0].revents == 0 || read(signal_fd_, &signal, sizeof signal) < 0) return Event::kRedraw;
  if (signal.ssi_signo == SIGTSTP) {
    leave();
    raise(SIGSTOP);
    enter();
  }
  return signal.ssi_signo == SIGTSTP || signal.ssi_signo == SIGWINCH ? Event::kRedraw : Event::kQuit;
}

}  // namespace sluice
