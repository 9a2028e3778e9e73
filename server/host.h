#pragma once

#include "core/base/file.h"
#include "server/jobs/jobs.h"
#include "server/learning/partitions.h"
#include "server/options.h"

namespace rbm::server {

// Of --memory, what gRPC may fill with messages on their way in and out.
constexpr size_t MemoryForTransport(const Options& options) { return options.memory / 3; }

// All that the handlers work on: one data directory, and the memory and threads to compute with.
struct Host {
  // Throws if another server writes to the directory, unless this one only reads it.
  explicit Host(const Options& options);

  // This, the datasets and the jobs are the writer's alone.
  std::optional<File> lock;
  Budget memory;
  Priority priority;
  ThreadPool pool;
  Registry registry;
  Partitions partitions;
  std::optional<Datasets> datasets;
  std::optional<Jobs> jobs;
  // Set when the calls that are still in flight must end.
  std::atomic<bool> aborting = false;
  // The writer's. It comes last, so that it stops before what it tidies is gone.
  std::optional<Periodic> tidying;
};

}  // namespace rbm::server
