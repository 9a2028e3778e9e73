#include "server/jobs/checkpointer.h"

#include "core/base/error.h"
#include "server/ops/log.h"
#include "server/store/record_file.h"

namespace rbm::server {

std::optional<store::JobCheckpoint> Checkpointer::Read() try {
  if (!std::filesystem::exists(path_)) return std::nullopt;
  store::JobCheckpoint checkpoint;
  ReadRecord(path_, checkpoint);
  if (checkpoint.parent() != parent_)
    Reject("{} went on from a version that is no longer current", path_.string());
  earlier_seconds_ = checkpoint.seconds();
  Log(Level::kInfo, fmt::format("{} goes on from its checkpoint", path_.stem().string()),
      {{"job", path_.stem().string()}});
  return checkpoint;
} catch (const Error& error) {
  Log(Level::kWarning, fmt::format("a job starts over: {}", error.what()),
      {{"job", path_.stem().string()}});
  return std::nullopt;
}

void Checkpointer::NoteStale() {
  earlier_seconds_ = 0;
  Log(Level::kWarning,
      fmt::format("a job starts over: {} is of another recipe or shape", path_.string()),
      {{"job", path_.stem().string()}});
}

bool Checkpointer::Write(const std::function<void(store::JobCheckpoint&)>& fill) {
  const Clock::time_point began = Clock::now();
  store::JobCheckpoint checkpoint;
  checkpoint.set_parent(parent_);
  checkpoint.set_seconds(seconds());
  fill(checkpoint);
  bool written = true;
  try {
    WriteRecord(path_, checkpoint);
  } catch (const Error& error) {
    Log(Level::kWarning, fmt::format("a job goes on without a checkpoint: {}", error.what()),
        {{"job", path_.stem().string()}});
    written = false;
  }
  written_ = Clock::now();
  // A large model on a slow disk must still spend its time on training.
  pause_ = std::max<std::chrono::duration<double>>(interval_, 10 * (written_ - began));
  return written;
}

}  // namespace rbm::server
