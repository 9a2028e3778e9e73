#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>

#include "store/records.pb.h"

namespace rbm::server {

// Reads and writes one job's checkpoint. A job can do without, so failures are only logged.
class Checkpointer {
 public:
  // `parent` is the version that the job goes on from, or 0.
  Checkpointer(std::filesystem::path path, int64_t parent, std::chrono::duration<double> interval)
      : path_(std::move(path)), parent_(parent), interval_(interval), pause_(interval) {}

  // Empty if the job must start from its beginning.
  std::optional<store::JobCheckpoint> Read();

  // What was read has turned out not to fit the job.
  void NoteStale();

  bool IsDue() const { return Clock::now() - written_ >= pause_; }
  // Returns whether it is on disk.
  bool Write(const std::function<void(store::JobCheckpoint&)>& fill);

  // That the job has run, with earlier servers too.
  double seconds() const {
    return earlier_seconds_ + std::chrono::duration<double>(Clock::now() - began_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::filesystem::path path_;
  int64_t parent_;
  std::chrono::duration<double> interval_;
  std::chrono::duration<double> pause_;
  Clock::time_point began_ = Clock::now();
  Clock::time_point written_ = began_;
  double earlier_seconds_ = 0;
};

}  // namespace rbm::server
