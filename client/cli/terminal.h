#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace rbm::cli {

// With every control character turned into a space.
std::string OneLine(std::string_view text);

// Shows on standard error, if that is a terminal, and leaves no trace.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void Show(double fraction, std::string_view detail = "");
  // A line that stays, above the bar.
  void Note(std::string_view text) const;

 private:
  std::string label_;
  bool visible_;
  std::chrono::steady_clock::time_point shown_;
};

// While it lives, an interrupt removes a file and prints a hint before it ends the program. Either
// may be empty. There is one at a time.
class OnInterrupt {
 public:
  OnInterrupt(std::string file_to_remove, std::string hint);
  OnInterrupt(const OnInterrupt&) = delete;
  OnInterrupt& operator=(const OnInterrupt&) = delete;
  ~OnInterrupt();

 private:
  static void Handle(int signal);

  std::string file_to_remove_;
  std::string hint_;
};

}  // namespace rbm::cli
