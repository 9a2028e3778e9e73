#pragma once

#include "core/io/file.h"
#include "server/jobs/jobs.h"
#include "server/learning/partitions.h"

namespace rbm::server {

// All that the handlers work on: one data directory, and the threads that compute.
struct Host {
  // Throws if another server has the directory.
  Host(const std::filesystem::path& data_dir, size_t threads);

  File lock;
  ThreadPool pool;
  Registry registry;
  Partitions partitions;
  Datasets datasets;
  Jobs jobs;
};

}  // namespace rbm::server
