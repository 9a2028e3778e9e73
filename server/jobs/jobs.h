#pragma once

#include <atomic>
#include <deque>
#include <shared_mutex>
#include <thread>

#include "server/jobs/job_table.h"
#include "server/ops/priority.h"
#include "server/options.h"
#include "server/store/datasets.h"
#include "server/store/model_writer.h"

namespace rbm::server {

class DatasetTraining;

// Queues and runs jobs. Thread-safe.
class Jobs {
 public:
  struct Resources {
    Registry& registry;
    Datasets& datasets;
    Budget& memory;
    ThreadPool& pool;
    const Priority& priority;
  };

  // Queues again the jobs that had not ended when the server stopped, and deletes the datasets that
  // the others had no time to.
  Jobs(const Options& options, const Resources& resources);
  ~Jobs();

  // The running jobs write a checkpoint after their next update, and go on with the next server.
  void Stop();
  // Throws once Stop() has been called, for those who would otherwise wait for a job in vain.
  void RequireRunning() const;

  const JobTable& table() const { return table_; }

  // `fingerprint` tells a repeat of the request from another one with the same id.
  v1::Job Start(v1::JobSpec spec, const std::string& request_id, uint64_t fingerprint,
                const Execution& execution);
  // Returns once the job has ended.
  v1::Job Cancel(const std::string& id, const Execution& execution);

  // Throws if a job is to train the writer's model. None can start while the writer lives.
  void RequireIdle(const ModelWriter& writer) const;
  // Throws if a job needs the dataset.
  void DeleteDataset(const std::string& name);

  // Deletes the temporary datasets that were abandoned by `now`, and records the ends of jobs that
  // the disk refused at the time. Throws if it still refuses.
  void Tidy(std::chrono::system_clock::time_point now = std::chrono::system_clock::now());

 private:
  struct Work {
    store::JobRecord record;
    std::atomic<bool> cancelled = false;
  };

  void Enqueue(store::JobRecord record);
  void Serve();
  void Run(Work& work);
  bool MustEnd(const Work& work) const;
  // Waits for memory while it holds none, so that jobs cannot block each other.
  std::unique_ptr<DatasetTraining> Prepare(const v1::JobSpec& spec, Budget::Share& memory,
                                           const Execution& execution);
  int64_t TrainAndPublish(Work& work);
  void End(store::JobRecord& record, v1::Job::State state);
  // For a job that has ended, while no other can take up a dataset.
  void DeleteDatasetsOf(store::JobRecord& record);
  void SaveOrLog(const store::JobRecord& record);
  // Another job that needs the dataset, or "".
  std::string UserOf(const std::string& dataset, const std::string& except_job = "") const;

  Registry& registry_;
  Datasets& datasets_;
  Budget& memory_;
  ThreadPool& pool_;
  const Priority& priority_;
  const size_t max_jobs_;
  const std::chrono::duration<double> checkpoint_interval_;
  JobTable table_;
  // Shared while a job takes up its datasets, and exclusive while one of them is deleted.
  std::shared_mutex dataset_use_;

  std::mutex mutex_;
  std::condition_variable queued_;
  std::deque<std::shared_ptr<Work>> queue_;
  std::map<std::string, std::shared_ptr<Work>> running_;
  std::atomic<bool> stopping_ = false;
  // Set before `stopping_`. A job that has reached no checkpoint by then falls back on its last.
  std::chrono::steady_clock::time_point stop_deadline_;
  std::vector<std::thread> runners_;
};

}  // namespace rbm::server
