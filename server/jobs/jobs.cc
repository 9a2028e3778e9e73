#include "server/jobs/jobs.h"

#include <google/protobuf/util/time_util.h>

#include "proto/wire/status.h"
#include "server/convert/messages.h"
#include "server/jobs/checkpointer.h"
#include "server/learning/dataset_training.h"
#include "server/ops/log.h"
#include "server/store/record_file.h"

namespace rbm::server {
namespace {

using Clock = std::chrono::steady_clock;

// A job that keeps taking the server down with it must not do so for ever.
constexpr uint32_t kMostAttempts = 10;
constexpr auto kTimeToCheckpoint = std::chrono::seconds(10);
// Longer than any client takes to upload a job's other datasets.
constexpr auto kLifeOfTemporaryDatasets = std::chrono::hours(24);
constexpr auto kReportInterval = std::chrono::milliseconds(100);

// Some may be empty.
std::array<std::string, 4> DatasetsOf(const v1::JobSpec& spec) {
  return {spec.dataset(), spec.valid_dataset(), spec.labels_dataset(), spec.valid_labels_dataset()};
}

// A server may stop between publishing a job's version and recording that.
int64_t VersionMadeBy(const std::string& job, const ModelWriter& writer) {
  if (!writer.exists()) return 0;
  const store::Manifest manifest = writer.Manifest();
  for (const v1::Version& version : manifest.versions()) {
    if (version.job() == job) return version.number();
  }
  return 0;
}

void RequireSameDatasets(const store::JobRecord& record, const Datasets& datasets) {
  for (const auto& [name, fingerprint] : record.dataset_fingerprints()) {
    if (datasets.Fingerprint(name) == fingerprint) continue;
    Fail(ErrorKind::kFailedPrecondition,
         "the dataset {} now holds other rows than this job was started on; start a new job", name);
  }
}

size_t BytesToReserve(const DatasetTraining& training, const ModelWriter& writer) {
  return training.all_bytes() - (training.parent() != 0 ? writer.PreloadedBytes() : 0);
}

}  // namespace

Jobs::Jobs(const Options& options, const Resources& resources)
    : registry_(resources.registry),
      datasets_(resources.datasets),
      memory_(resources.memory),
      pool_(resources.pool),
      priority_(resources.priority),
      max_jobs_(options.max_jobs),
      checkpoint_interval_(options.checkpoint_seconds),
      table_(std::filesystem::path(options.data_dir) / kJobsFolder) {
  for (store::JobRecord& record : table_.Find([](const auto& record) {
         return HasEnded(record.job()) && !record.datasets_to_delete().empty();
       })) {
    DeleteDatasetsOf(record);
    SaveOrLog(record);
  }
  auto unfinished = table_.Find([](const auto& record) { return !HasEnded(record.job()); });
  for (auto record = unfinished.rbegin(); record != unfinished.rend(); ++record) {
    record->mutable_job()->set_state(v1::Job::STATE_QUEUED);
    table_.Show(*record);
    Enqueue(*record);
  }
  // With more runners than cores, a brief job does not wait for long ones to end.
  const size_t runners = pool_.threads() + 2;
  for (size_t i = 0; i < runners; ++i) runners_.emplace_back([this] { Serve(); });
}

Jobs::~Jobs() {
  Stop();
  for (std::thread& runner : runners_) runner.join();
}

void Jobs::Stop() {
  const std::lock_guard lock(mutex_);
  if (!stopping_) stop_deadline_ = Clock::now() + kTimeToCheckpoint;
  stopping_ = true;
  queued_.notify_all();
}

void Jobs::RequireRunning() const {
  if (stopping_)
    Fail(ErrorKind::kUnavailable, "the server is stopping; its jobs go on when it is back");
}

v1::Job Jobs::Start(v1::JobSpec spec, const std::string& request_id, uint64_t fingerprint,
                    const Execution& execution) {
  CheckRequestId(request_id);
  constexpr size_t kLargestSpec = 1 << 20;
  if (spec.ByteSizeLong() > kLargestSpec)
    Reject("a job's options take at most 1 MiB; use * for many columns");
  const ModelWriter writer(registry_, spec.name(), execution);
  const auto repeats = [&](const store::JobRecord& record) {
    return !request_id.empty() && record.request_id() == request_id;
  };
  if (const auto earlier = table_.Find(repeats, 1); !earlier.empty()) {
    if (earlier[0].fingerprint() != fingerprint) RejectReusedId(request_id);
    return earlier[0].job();
  }
  RequireIdle(writer);
  if (table_.Count(v1::Job::STATE_QUEUED) + table_.Count(v1::Job::STATE_RUNNING) >= max_jobs_) {
    Fail(ErrorKind::kResourceExhausted,
         "{} jobs have not ended yet; wait for one, or have the server's max_jobs raised",
         max_jobs_);
  }
  // An online run has its own seed, which a fresh one would replace.
  if (!spec.options().has_seed() && (spec.mode() != v1::JobSpec::MODE_ONLINE || !writer.exists())) {
    spec.mutable_options()->set_seed(FreshSeed());
  }
  store::JobRecord record;
  for (const std::string& dataset : DatasetsOf(spec)) {
    if (!dataset.empty())
      (*record.mutable_dataset_fingerprints())[dataset] = datasets_.Fingerprint(dataset);
  }
  const DatasetTraining training(spec, writer, datasets_, memory_, execution);
  memory_.RequireRoomEver(BytesToReserve(training, writer), "the job");
  training.CheckRows();

  // Every job's end needs this lock, so the rows were read without it, and may have gone since.
  const std::shared_lock datasets_stay(dataset_use_);
  RequireSameDatasets(record, datasets_);
  record.set_request_id(request_id);
  record.set_fingerprint(fingerprint);
  for (const std::string& dataset : DatasetsOf(spec)) {
    if (spec.delete_datasets() && !dataset.empty())
      (*record.mutable_datasets_to_delete())[dataset] = datasets_.Find(dataset).create_time();
  }
  v1::Job& job = *record.mutable_job();
  job.set_id(FreshName("job"));
  *job.mutable_spec() = std::move(spec);
  job.set_state(v1::Job::STATE_QUEUED);
  *job.mutable_create_time() = Now();
  Enqueue(table_.Add(record));
  return job;
}

void Jobs::Enqueue(store::JobRecord record) {
  auto work = std::make_shared<Work>();
  work->record = std::move(record);
  const std::lock_guard lock(mutex_);
  queue_.push_back(std::move(work));
  queued_.notify_one();
}

v1::Job Jobs::Cancel(const std::string& id, const Execution& execution) {
  for (uint64_t revision = 0;; execution.ThrowIfCancelled()) {
    RequireRunning();
    std::shared_ptr<Work> dequeued;
    {
      const std::lock_guard lock(mutex_);
      if (const auto found = running_.find(id); found != running_.end())
        found->second->cancelled = true;
      const auto waiting =
          std::ranges::find(queue_, id, [](const auto& work) { return work->record.job().id(); });
      if (waiting != queue_.end()) {
        dequeued = *waiting;
        queue_.erase(waiting);
      }
    }
    if (dequeued) End(dequeued->record, v1::Job::STATE_CANCELLED);
    const std::optional<v1::Job> job = table_.AwaitChange(id, revision, kReportInterval);
    if (!job || !HasEnded(*job)) continue;
    table_.EnsureSaved(id);
    if (job->state() == v1::Job::STATE_CANCELLED) return *job;
    Fail(ErrorKind::kFailedPrecondition, "the job {} has already {}", id,
         job->state() == v1::Job::STATE_FAILED ? "failed" : "succeeded");
  }
}

void Jobs::RequireIdle(const ModelWriter& writer) const {
  const auto active = table_.Find([&](const store::JobRecord& record) {
    return !HasEnded(record.job()) && record.job().spec().name() == writer.name();
  });
  if (active.empty()) return;
  FailWith({"JOB_HOLDS_IT", {{"job", active[0].job().id()}}}, ErrorKind::kFailedPrecondition,
           "the model {} is being trained; wait for {}, or cancel it", writer.name(),
           active[0].job().id());
}

std::string Jobs::UserOf(const std::string& dataset, const std::string& except_job) const {
  const auto users = table_.Find([&](const store::JobRecord& record) {
    const v1::Job& job = record.job();
    return !HasEnded(job) && job.id() != except_job &&
           std::ranges::count(DatasetsOf(job.spec()), dataset) != 0;
  });
  return users.empty() ? "" : users[0].job().id();
}

void Jobs::DeleteDataset(const std::string& name) {
  CheckName("dataset", name);
  const std::lock_guard lock(dataset_use_);
  if (const std::string user = UserOf(name); !user.empty()) {
    FailWith({"JOB_HOLDS_IT", {{"job", user}}}, ErrorKind::kFailedPrecondition,
             "the dataset {} is in use; wait for {}, or cancel it", name, user);
  }
  datasets_.Delete(name);
}

void Jobs::Tidy(std::chrono::system_clock::time_point now) {
  for (const std::string& name : datasets_.TemporaryBefore(now - kLifeOfTemporaryDatasets)) {
    const std::lock_guard lock(dataset_use_);
    // Another dataset may have taken the name meanwhile.
    if (!UserOf(name).empty() ||
        std::ranges::count(datasets_.TemporaryBefore(now - kLifeOfTemporaryDatasets), name) == 0)
      continue;
    datasets_.Delete(name);
    Log(Level::kInfo, fmt::format("deleted the temporary dataset {}, which no job needs", name),
        {{"dataset", name}});
  }
  table_.SaveEnded();
}

void Jobs::Serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    queued_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
    if (stopping_) return;
    const std::shared_ptr<Work> work = queue_.front();
    const std::string id = work->record.job().id();
    queue_.pop_front();
    running_[id] = work;
    lock.unlock();
    Run(*work);
    lock.lock();
    running_.erase(id);
  }
}

void Jobs::Run(Work& work) {
  v1::Job& job = *work.record.mutable_job();
  v1::Job::State outcome = v1::Job::STATE_SUCCEEDED;
  try {
    job.set_version(TrainAndPublish(work));
    job.set_progress(1);
  } catch (...) {
    const Error error = CurrentError();
    if (work.cancelled) {
      outcome = v1::Job::STATE_CANCELLED;
    } else if (stopping_ && error.kind() == ErrorKind::kCancelled) {
      // An orderly stop is not held against the job.
      work.record.set_attempts(0);
      SaveOrLog(work.record);
      return;
    } else {
      outcome = v1::Job::STATE_FAILED;
      job.set_error_code(wire::CodeOf(error.kind()));
      job.set_error_message(error.what());
    }
  }
  End(work.record, outcome);
}

bool Jobs::MustEnd(const Work& work) const {
  return work.cancelled || (stopping_ && Clock::now() > stop_deadline_);
}

std::unique_ptr<DatasetTraining> Jobs::Prepare(const v1::JobSpec& spec, Budget::Share& memory,
                                               const Execution& execution) {
  constexpr Clock::duration kLongestPause = std::chrono::seconds(5);
  Clock::duration pause = kReportInterval;
  Clock::time_point next_try;
  for (size_t needed = 0;; std::this_thread::sleep_for(kReportInterval)) {
    execution.ThrowIfCancelled();
    if (stopping_) Fail(ErrorKind::kCancelled, "the server is stopping");
    // A preloaded model may have grown.
    memory_.RequireRoomEver(needed, "the job");
    if (Clock::now() < next_try || !memory_.HasRoom(needed)) continue;
    try {
      const ModelWriter writer(registry_, spec.name(), execution);
      auto training =
          std::make_unique<DatasetTraining>(spec, writer, datasets_, memory_, execution);
      needed = BytesToReserve(*training, writer);
      if (memory.TryToAdd(training->more_bytes())) return training;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBusy) throw;
      // How much it needs is not known yet, and each try reads the datasets.
      pause = std::min(2 * pause, kLongestPause);
      next_try = Clock::now() + pause;
    }
  }
}

int64_t Jobs::TrainAndPublish(Work& work) {
  v1::Job& job = *work.record.mutable_job();
  const Execution execution(
      &pool_, [&] { return MustEnd(work); }, [this] { return priority_.InferenceIsBusy(); });
  Budget::Share memory(memory_);

  {
    const ModelWriter writer(registry_, job.spec().name());
    if (const int64_t version = VersionMadeBy(job.id(), writer)) return version;
    if (work.record.attempts() == kMostAttempts) {
      Fail(
          ErrorKind::kResourceExhausted,
          "the server died {} times before this job's next checkpoint; does it have enough memory?",
          kMostAttempts);
    }
    RequireSameDatasets(work.record, datasets_);
    work.record.set_attempts(work.record.attempts() + 1);
    table_.Save(work.record);
  }
  const std::unique_ptr<DatasetTraining> training = Prepare(job.spec(), memory, execution);
  job.set_state(v1::Job::STATE_RUNNING);
  table_.Show(work.record);

  Checkpointer checkpointer(table_.CheckpointPath(job.id()), training->parent(),
                            checkpoint_interval_);
  Clock::time_point reported;
  const auto observe = [&](const TrainingProgress& progress, const DatasetTraining::Save& save) {
    const bool stopping = stopping_;
    const bool saves = save && (stopping || checkpointer.IsDue());
    if (!saves && progress.fraction < 1 && Clock::now() - reported < kReportInterval) return;
    reported = Clock::now();
    job.set_progress(static_cast<float>(progress.fraction));
    *job.mutable_training() = ToMessage(progress.summary, training->likelihood_offset());
    job.set_seconds(checkpointer.seconds());
    job.set_monitoring_seconds(progress.monitoring_seconds);
    table_.Show(work.record);
    if (saves && checkpointer.Write(save)) {
      work.record.set_attempts(0);
      SaveOrLog(work.record);
    }
    if (saves && stopping) Fail(ErrorKind::kCancelled, "the server is stopping");
  };

  NewVersion version =
      training->Run(checkpointer.Read(), observe, [&] { checkpointer.NoteStale(); });
  job.set_seconds(checkpointer.seconds());
  version.origin.set_job(job.id());
  ModelWriter writer(registry_, job.spec().name());
  if (work.cancelled) execution.ThrowIfCancelled();
  return writer.Publish(std::move(version));
}

// The end is on disk before the datasets and the checkpoint go, so that no restart takes the job up
// without them. It is shown after, so that whoever sees it finds them gone.
void Jobs::End(store::JobRecord& record, v1::Job::State state) {
  v1::Job& job = *record.mutable_job();
  job.set_state(state);
  // Records stay in memory, and the version has the columns anyway.
  if (job.spec().ByteSizeLong() > 4096) job.mutable_spec()->mutable_options()->Clear();
  *job.mutable_end_time() = Now();
  const std::lock_guard lock(dataset_use_);
  try {
    table_.Write(record);
  } catch (const Error& error) {
    // They go all the same, which on a full disk makes room for the second try.
    Log(Level::kWarning, fmt::format("cannot record {} yet: {}", job.id(), error.what()),
        {{"job", job.id()}});
  }
  DeleteDatasetsOf(record);
  Discard(table_.CheckpointPath(job.id()));
  SaveOrLog(record);
  const std::string outcome = v1::Job::State_Name(state);
  Log(Level::kInfo,
      fmt::format("{} of {} ended as {} {}", job.id(), job.spec().name(), outcome,
                  job.error_message()),
      {{"job", job.id()}, {"model", job.spec().name()}, {"state", outcome}});
}

void Jobs::DeleteDatasetsOf(store::JobRecord& record) {
  const std::string& job = record.job().id();
  for (const auto& [name, uploaded] : record.datasets_to_delete()) {
    try {
      if (datasets_.Find(name).create_time() == uploaded && UserOf(name, job).empty())
        datasets_.Delete(name);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kNotFound) continue;
      Log(Level::kWarning, fmt::format("{} leaves its dataset: {}", job, error.what()),
          {{"job", job}});
    }
  }
  record.clear_datasets_to_delete();
}

// Those who wait for the job must hear of its end even if the disk is full.
void Jobs::SaveOrLog(const store::JobRecord& record) {
  try {
    table_.Save(record);
  } catch (const Error& error) {
    Log(Level::kError, fmt::format("cannot record {}: {}", record.job().id(), error.what()),
        {{"job", record.job().id()}});
    table_.Show(record);
  }
}

}  // namespace rbm::server
