#include "server/rpc/gate.h"

#include "proto/wire/status.h"
#include "server/ops/log.h"
#include "server/ops/process_memory.h"
#include "server/rpc/services.h"

namespace rbm::server {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kPatienceWithReaders = std::chrono::seconds(10);

}  // namespace

Gate::Gate(const Options& options, Host& host) : host_(host), access_(options) {
  while (lanes_.size() < static_cast<size_t>(Lane::kFeatureQueue))
    lanes_.emplace_back(options.max_calls, "max_calls");
  lanes_.emplace_back(options.max_queue, "max_queue");
  for (const auto methods :
       {ModelMethods, TrainingMethods, InferenceMethods, OpenInferenceMethods}) {
    for (const Method& method : methods(*this))
      routes_.push_back(
          {method, metrics_.SeriesOf(method.path.substr(method.path.rfind('/') + 1))});
  }
  AddGauges();
}

void Gate::AddGauges() {
  for (const auto& [lane, name] : {std::pair{Lane::kManagement, "management"},
                                   {Lane::kWatching, "watching"},
                                   {Lane::kTraining, "training"},
                                   {Lane::kInference, "inference"}}) {
    metrics_.AddGauge("rbm_calls_in_flight", "Calls that are open, besides the queue.",
                      [this, lane = lane] { return PlacesOf(lane).Open(); }, {{"lane", name}});
  }
  metrics_.AddGauge("rbm_queue_length", "Feature calls that wait or are being computed.",
                    [this] { return PlacesOf(Lane::kFeatureQueue).Open(); });
  metrics_.AddGauge("rbm_models", "Models on disk.",
                    [this] { return host_.registry.catalogue.CountModels(); });
  metrics_.AddGauge("rbm_damaged_models", "Models with a file that could not be read.",
                    [this] { return host_.registry.catalogue.CountModels(true); });
  metrics_.AddGauge("rbm_loaded_versions", "Versions in memory.",
                    [this] { return host_.registry.cache.CountLoaded(); });
  metrics_.AddGauge("rbm_memory_budget_bytes", "Memory for models, calls and jobs.",
                    [this] { return host_.memory.limit(); });
  metrics_.AddGauge("rbm_memory_reserved_bytes", "The part of it that is taken.",
                    [this] { return host_.memory.used(); });
  metrics_.AddGauge("process_resident_memory_bytes", "Resident memory, mapped files included.",
                    [] { return ProcessMemory().resident; });
  if (host_.registry.read_only()) {
    metrics_.AddGauge("rbm_volume_available",
                      "Whether a replica has lately read the data directory.",
                      [this] { return host_.registry.follower->IsUpToDate() ? 1 : 0; });
    metrics_.AddGauge("rbm_volume_age_seconds", "Since a replica last read the data directory.",
                      [this] { return host_.registry.follower->SinceLastLook().count(); });
    return;
  }
  for (const auto& [state, name] : {std::pair{v1::Job::STATE_QUEUED, "queued"},
                                    {v1::Job::STATE_RUNNING, "running"},
                                    {v1::Job::STATE_SUCCEEDED, "succeeded"},
                                    {v1::Job::STATE_FAILED, "failed"},
                                    {v1::Job::STATE_CANCELLED, "cancelled"}}) {
    metrics_.AddGauge("rbm_jobs", "Jobs on record.",
                      [this, state = state] { return host_.jobs->table().Count(state); },
                      {{"state", name}});
  }
  metrics_.AddGauge("rbm_dataset_bytes", "Disk that datasets take.",
                    [this] { return host_.datasets->disk().used(); });
}

const Gate::Route& Gate::RouteOf(std::string_view path) const {
  const auto found = std::ranges::find(routes_, path, &Route::path);
  if (found == routes_.end()) Fail(ErrorKind::kInternal, "there is no method {}", path);
  return *found;
}

bool Gate::ShedReading() {
  if (refused_.ShedReading()) return true;
  bool any = false;
  for (Places& lane : lanes_) any = lane.ShedReading() || any;
  return any;
}

bool Gate::AwaitIdle(std::chrono::duration<double> patience) const {
  for (const auto deadline = Clock::now() + patience;;
       std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
    if (std::ranges::all_of(lanes_, [](const Places& lane) { return lane.Open() == 0; }))
      return true;
    if (Clock::now() > deadline) return false;
  }
}

void Gate::Visit::Enter(std::string_view authorization, Call& call) {
  gate_.access_.Require(route_.role, authorization);
  if (route_.lane == Lane::kHealth) return;
  if (gate_.host_.registry.read_only() &&
      (route_.role == Role::kWrite || route_.path.starts_with(kTrainingService))) {
    Fail(ErrorKind::kFailedPrecondition,
         "this server is a read-only replica; send changes, and questions about datasets and jobs, "
         "to the writer");
  }
  // Counted before the look at `open_`, so that AwaitIdle() misses none.
  call.place().Take(gate_.lanes_.at(static_cast<size_t>(route_.lane)));
  if (!gate_.open_) Fail(ErrorKind::kUnavailable, "the server is stopping");
}

std::optional<Error> Gate::Visit::End(const std::exception_ptr& failure, const Call& call) {
  std::optional<Error> error;
  try {
    if (failure) std::rethrow_exception(failure);
  } catch (...) {
    error = CurrentError();
    if (error->kind() == ErrorKind::kInternal || error->kind() == ErrorKind::kDataLoss)
      Log(Level::kError, error->what(), {{"method", route_.series.method}});
  }
  const char* code = !error ? ""
                     : error->kind() == ErrorKind::kCancelled && call.HasExpired()
                         ? "DEADLINE_EXCEEDED"
                         : wire::NameOf(error->kind());
  gate_.metrics_.CountCall(route_.series, code,
                           std::chrono::duration<double>(Clock::now() - began_).count(),
                           call.rows());
  // A caller may pause for as long as it likes, until others go short.
  if (error && error->kind() == ErrorKind::kBusy) {
    for (Places& lane : gate_.lanes_) lane.EndUnread(kPatienceWithReaders);
  }
  return error;
}

std::optional<Error> Gate::Visit::Run(std::string_view authorization, Call& call,
                                      const std::function<void()>& body) {
  try {
    Enter(authorization, call);
    body();
  } catch (...) {
    return End(std::current_exception(), call);
  }
  return End(nullptr, call);
}

}  // namespace rbm::server
