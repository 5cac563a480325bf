#include "tools/report/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "io/base/text.h"

namespace sluice {
namespace {

constexpr std::chrono::milliseconds kDrawInterval(100);
constexpr size_t kBarCells = 30;
constexpr const char* kEraseLine = "\r\x1B[K";

}  // namespace

Progress::Progress(std::string label, uint64_t total)
    : label_(std::move(label)),
      total_(total),
      on_terminal_(isatty(STDERR_FILENO) != 0),
      next_draw_(std::chrono::steady_clock::now() + kDrawInterval) {}

Progress::~Progress() {
  if (drawn_) std::fputs(kEraseLine, stderr);
}

void Progress::update(uint64_t done) {
  if (!on_terminal_ || std::chrono::steady_clock::now() < next_draw_) return;
  next_draw_ = std::chrono::steady_clock::now() + kDrawInterval;
  drawn_ = true;
  std::string state = with_commas(done);
  if (total_ > 0) {
    const double share = std::min(1.0, static_cast<double>(done) / static_cast<double>(total_));
    state = fmt::format("[{:{}}] {:3.0f}%", std::string(static_cast<size_t>(share * kBarCells), '#'), kBarCells,
                        share * 100);
  }
  std::fprintf(stderr, "%s%s %s", kEraseLine, printable(label_).c_str(), state.c_str());
}

}  // namespace sluice
