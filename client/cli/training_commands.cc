#include <set>

#include "client/cli/commands.h"
#include "client/cli/describe.h"
#include "client/cli/files.h"
#include "client/cli/remedies.h"
#include "client/cli/temporary_datasets.h"
#include "client/cli/training_files.h"
#include "proto/wire/matrix_writer.h"

namespace rbm::cli {
namespace {

using Training = Client::Training;

v1::Dataset UploadFile(const Session& session, InputFile& input, v1::UploadDatasetRequest first) {
  *first.mutable_traits() = TraitsOf(session.arguments, input.shape());
  return input.WithLines([&] { return session.client.Upload(first, input.Chunks()); });
}

// Returns the dataset's name, or "" if the path is.
std::string UploadLabels(const Session& session, const std::string& path, size_t rows,
                         TemporaryDatasets& uploads) {
  if (path.empty()) return "";
  const Cells labels = ReadLabels(session.arguments, path, rows);
  size_t sent = 0;
  const auto next = [&](v1::Matrix& chunk) {
    const size_t count = std::min(rows - sent, RowsPerChunk(1));
    if (count != 0)
      chunk = wire::Pack(labels.view().Slice(std::exchange(sent, sent + count), count));
    return count != 0;
  };
  return session.client.Upload(uploads.Next(), next).name();
}

std::string StatusOf(const v1::Job& job) {
  const v1::TrainingSummary& training = job.training();
  if (job.state() == v1::Job::STATE_QUEUED) return "waiting for other jobs";
  std::string status = fmt::format("{:.0f} s{}{}", job.seconds(),
                                   training.stage().empty() ? "" : ", ", training.stage());
  if (training.curve().empty()) return status;
  const v1::Checkpoint& last = *training.curve().rbegin();
  return fmt::format(
      "{}, log-likelihood {:.2f}", status,
      last.has_valid_log_likelihood() ? last.valid_log_likelihood() : last.train_log_likelihood());
}

std::string HintAtInterrupt(const std::string& data_dir, const std::string& id) {
  if (data_dir.empty())
    return fmt::format("the job goes on; `rbm watch {0}` follows it, `rbm cancel {0}` stops it",
                       id);
  return WithDataDir(
      fmt::format("the job is paused; `rbm watch {0}` finishes it, `rbm cancel {0}` drops it", id),
      data_dir);
}

Outcome Follow(const Session& session, const std::string& id) {
  const OnInterrupt hint("", HintAtInterrupt(session.arguments.data_dir, id));
  ProgressBar progress("training");
  std::set<int> noted;
  const v1::Job job = session.client.Await(id, [&](const v1::Job& now) {
    for (const v1::Diagnosis& diagnosis : now.training().diagnoses()) {
      if (now.progress() < 1 && noted.insert(diagnosis.kind()).second) {
        progress.Note("so far, " + diagnosis.message());
      }
    }
    progress.Show(now.progress(), StatusOf(now));
  });
  const Pinned made = session.Pin(fmt::format("{}@{}", job.spec().name(), job.version()));
  TextRows facts = FactsOfColumns(made);
  for (const auto& fact : FactsOf(job.training())) facts.push_back(fact);
  Json json{{"model", job.spec().name()},
            {"version", job.version()},
            {"job", job.id()},
            {"seed", job.training().options().seed()},
            {"seconds", job.seconds()},
            {"monitoring_seconds", job.monitoring_seconds()},
            {"columns", ToJson(made.detail.columns())},
            {"training", ToJson(job.training())}};
  return {json, fmt::format("trained {}@{} in {:.1f} s\n{}{}", job.spec().name(), job.version(),
                            job.seconds(), Tabulate(facts), DiagnosesOf(job.training()))};
}

// Asking first also spares a long upload under a bad name.
std::optional<Pinned> ExistingModel(const Session& session) {
  try {
    return session.Pin();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInvalidArgument) throw;
    return std::nullopt;
  }
}

// Uploads the files, and returns the job's id.
std::string StartOnFiles(const Session& session, v1::JobSpec spec) {
  const Arguments& arguments = session.arguments;
  const std::optional<Pinned> existing = ExistingModel(session);
  const bool inherits = existing && spec.mode() != v1::JobSpec::MODE_FROM_SCRATCH;
  const ReadOptions options =
      inherits ? ReadOptionsFor(arguments, *existing) : TrainingReadOptions(arguments);

  InputFile train(arguments, arguments.file, options);
  std::optional<InputFile> valid;
  if (!arguments.valid_file.empty())
    valid.emplace(arguments, arguments.valid_file, ValidationReadOptions(options, train.shape()));
  spec.set_delete_datasets(true);
  if (inherits) spec.mutable_options()->clear_missing_markers();
  TemporaryDatasets uploads(session.client);
  spec.set_dataset(UploadFile(session, train, uploads.Next()).name());
  if (valid) spec.set_valid_dataset(UploadFile(session, *valid, uploads.Next()).name());
  spec.set_labels_dataset(UploadLabels(session, arguments.labels_file, train.rows(), uploads));
  spec.set_valid_labels_dataset(
      UploadLabels(session, arguments.valid_labels_file, valid ? valid->rows() : 0, uploads));
  try {
    std::string id = session.client.Start(spec).id();
    uploads.HandOver();
    return id;
  } catch (const Error& error) {
    const bool of_valid = error.info().metadata.contains("validation");
    throw(valid && of_valid ? *valid : train).Located(error);
  }
}

Outcome RunJob(const Session& session, v1::JobSpec::Mode mode) {
  const Arguments& arguments = session.arguments;
  const bool from_files = !arguments.file.empty();
  if (from_files != arguments.dataset.empty()) Reject("give either a FILE or --dataset");
  if (!(from_files ? arguments.valid_dataset : arguments.valid_file).empty()) {
    Reject("--valid goes with a FILE, and --valid-dataset with --dataset");
  }
  if (!from_files && !(arguments.labels_file + arguments.valid_labels_file).empty())
    Reject("--labels goes with a FILE; with --dataset, use --label-column");
  if (!arguments.valid_labels_file.empty() && arguments.valid_file.empty())
    Reject("--valid-labels goes with --valid");
  v1::JobSpec spec;
  spec.set_name(arguments.name);
  spec.set_mode(mode);
  spec.set_dataset(arguments.dataset);
  spec.set_valid_dataset(arguments.valid_dataset);
  *spec.mutable_options() = arguments.training;
  for (const std::string& marker : arguments.read.missing_words)
    spec.mutable_options()->add_missing_markers(marker);
  const std::string id = from_files ? StartOnFiles(session, spec) : session.client.Start(spec).id();
  if (arguments.detach) return {{{"model", arguments.name}, {"job", id}}, id};
  return Follow(session, id);
}

// A model's name stands for its latest job.
std::string JobId(const Session& session) {
  v1::ListJobsRequest request;
  request.set_name(session.arguments.name);
  request.set_page_size(1);
  const v1::ListJobsResponse latest = session.client.Call(&Training::ListJobs, request);
  return latest.jobs().empty() ? session.arguments.name : latest.jobs(0).id();
}

}  // namespace

Outcome Train(const Session& session) {
  return RunJob(session, session.arguments.go_on ? v1::JobSpec::MODE_CONTINUE
                                                 : v1::JobSpec::MODE_FROM_SCRATCH);
}

Outcome Update(const Session& session) { return RunJob(session, v1::JobSpec::MODE_ONLINE); }

Outcome Upload(const Session& session) {
  ReadOptions options = session.arguments.read;
  // The types are chosen later.
  options.may_have_categories = true;
  InputFile input(session.arguments, session.arguments.file, options);
  v1::UploadDatasetRequest first;
  first.set_name(session.arguments.dataset);
  const v1::Dataset dataset = UploadFile(session, input, first);
  return {ToJson(dataset), fmt::format("uploaded {} rows of {} columns as {}", dataset.rows(),
                                       dataset.columns(), dataset.name())};
}

Outcome Watch(const Session& session) { return Follow(session, JobId(session)); }

Outcome Cancel(const Session& session) {
  v1::CancelJobRequest request;
  request.set_id(JobId(session));
  return {ToJson(session.client.Call(&Training::CancelJob, request).job()),
          "cancelled " + request.id()};
}

Outcome Jobs(const Session& session) {
  v1::ListJobsRequest request;
  request.set_name(session.arguments.name);
  const Json jobs = ListAll(session, &Training::ListJobs, request, "jobs");
  TextRows rows{{"JOB", "MODEL", "STATE", "DONE", "STARTED", "RESULT"}};
  for (const Json& job : jobs) {
    rows.push_back({job["id"], job["spec"]["name"], job["state"],
                    fmt::format("{:.0f}%", 100 * job["progress"].get<double>()), job["create_time"],
                    job["version"] != 0 ? "version " + Plain(job["version"])
                                        : OneLine(Plain(job["error_message"]))});
  }
  return {{{"jobs", jobs}}, Tabulate(rows)};
}

Outcome Datasets(const Session& session) {
  if (const std::string& name = session.arguments.dataset; !name.empty()) {
    v1::DeleteDatasetRequest request;
    request.set_name(name);
    session.client.Call(&Training::DeleteDataset, request);
    return {{{"deleted", name}}, "deleted the dataset " + name};
  }
  const Json datasets =
      ListAll(session, &Training::ListDatasets, v1::ListDatasetsRequest(), "datasets");
  return {{{"datasets", datasets}},
          Tabulate(datasets, {"name", "rows", "columns", "size_bytes", "create_time"})};
}

}  // namespace rbm::cli
