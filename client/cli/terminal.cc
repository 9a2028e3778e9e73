#include "client/cli/terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>

namespace rbm::cli {
namespace {

constexpr const char* kClearLine = "\r\x1b[K";

std::atomic<const OnInterrupt*> active_interrupt = nullptr;

size_t TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string OneLine(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(
      line, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return line;
}

ProgressBar::ProgressBar(std::string label)
    : label_(std::move(label)), visible_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (visible_) std::fputs(kClearLine, stderr);
}

void ProgressBar::Show(double fraction, std::string_view detail) {
  const auto now = std::chrono::steady_clock::now();
  if (!visible_ || now - shown_ < std::chrono::milliseconds(50)) return;
  shown_ = now;
  constexpr size_t kWidth = 20;
  fraction = std::clamp(fraction, 0.0, 1.0);
  const std::string filled(static_cast<size_t>(fraction * kWidth), '#');
  const std::string line =
      fmt::format("{} [{:<{}}] {:3.0f}% {}", label_, filled, kWidth, 100 * fraction, detail);
  // A line that wraps cannot be drawn over.
  fmt::print(stderr, "{}{}", kClearLine, line.substr(0, TerminalWidth() - 1));
}

void ProgressBar::Note(std::string_view text) const {
  if (visible_) fmt::print(stderr, "{}{}\n", kClearLine, OneLine(text));
}

OnInterrupt::OnInterrupt(std::string file_to_remove, std::string hint)
    : file_to_remove_(std::move(file_to_remove)), hint_(std::move(hint)) {
  if (!hint_.empty())
    hint_ = fmt::format("{}rbm: {}\n", isatty(STDERR_FILENO) != 0 ? kClearLine : "", hint_);
  active_interrupt = this;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // As under nohup.
    if (std::signal(signal, Handle) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

OnInterrupt::~OnInterrupt() { active_interrupt = nullptr; }

void OnInterrupt::Handle(int signal) {
  if (const OnInterrupt* active = active_interrupt) {
    unlink(active->file_to_remove_.c_str());
    [[maybe_unused]] const ssize_t written =
        write(STDERR_FILENO, active->hint_.data(), active->hint_.size());
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace rbm::cli
