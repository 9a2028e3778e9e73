#include "server/learning/dataset_training.h"

#include "server/convert/messages.h"
#include "server/convert/trainer_record.h"
#include "server/store/model_memory.h"

namespace rbm::server {

DatasetTraining::DatasetTraining(const v1::JobSpec& spec, const ModelWriter& writer,
                                 Datasets& datasets, Budget& memory, const Execution& execution)
    : datasets_(datasets), execution_(execution), options_(wire::FromMessage(spec.options())) {
  const ColumnOptions columns = wire::ColumnOptionsOf(spec.options());
  TrainingTables::Sources sources{
      opened_.emplace_back(datasets.Open(spec.dataset()))->AsTable(execution),
      Open(spec.valid_dataset()), Open(spec.labels_dataset()), Open(spec.valid_labels_dataset())};
  if (!v1::JobSpec::Mode_IsValid(spec.mode())) Reject("the job's mode is not known");
  const bool online = spec.mode() == v1::JobSpec::MODE_ONLINE;
  if (online && sources.valid) Reject("an online update takes no validation rows");
  if (online && (sources.labels || !columns.label_column.empty()))
    Reject("an online update takes no labels");
  // Damage must show now, and not when the result is to be published.
  if (writer.exists()) writer.Manifest();
  if (writer.exists() && (online || spec.mode() == v1::JobSpec::MODE_CONTINUE))
    start_ = writer.Current();
  if (!start_) CheckOptions(options_);

  Budget::Share inference(memory);
  const auto reserve = [&](size_t bytes) { inference.Add(bytes, "inferring the columns"); };
  if (start_ ? start_->model.items != nullptr : online && options_.kind == RatingsKind().name)
    Fail(ErrorKind::kFailedPrecondition,
         "a model of ratings is trained from scratch on all of them; new people need no training");
  if (!start_ && !online && AsksForRatings(sources, options_, columns)) {
    ratings_.emplace(sources, options_, columns, reserve);
    more_bytes_ = ratings_->Bytes() + MemoryToDescribe(ratings_->columns());
    return;
  }
  const TrainingTables& tables =
      tables_.emplace(std::move(sources), columns, start_ ? &start_->model : nullptr, reserve);
  more_bytes_ = tables.RowBytes() + MemoryToDescribe(tables.columns());
  if (!online) {
    more_bytes_ += tables.CheckTask(options_);
  } else if (start_) {
    online_.emplace(writer, spec.options(), memory);
  } else {
    online_.emplace(tables.columns(), tables.visible(), spec.options(), memory);
  }
}

std::optional<Table> DatasetTraining::Open(const std::string& name) {
  if (name.empty()) return std::nullopt;
  return opened_.emplace_back(datasets_.Open(name))->AsTable(execution_);
}

void DatasetTraining::CheckRows() const {
  if (ratings_) return;
  for (const auto part : {TrainingTables::Part::kTrain, TrainingTables::Part::kValid}) {
    tables_->ForEachEncoded(part, [](RowsView /*rows*/, const RowEncoder& /*encoder*/) {});
    tables_->EncodedLabels(part);
  }
}

NewVersion DatasetTraining::Run(std::optional<store::JobCheckpoint> checkpoint,
                                const Observer& observer, const std::function<void()>& on_stale) {
  if (ratings_) {
    // It is quick, so after a restart it starts over.
    const auto observe = [&](const TrainingProgress& progress) {
      observer(progress, [](store::JobCheckpoint& /*record*/) {});
    };
    return VersionOf(ratings_->Train(observe, execution_), observer);
  }
  Budget::Share disk(datasets_.disk());
  EncodedTables encoded(*tables_, datasets_.folder(),
                        [&](size_t bytes) { disk.Add(bytes, "the job's encoded rows"); });
  likelihood_offset_ = encoded.likelihood_offset();
  if (online_) return RunOnline(encoded.train(), checkpoint, observer, on_stale);

  const auto observe = [&](const TrainingProgress& progress) {
    observer(progress, [&](store::JobCheckpoint& record) { Store(progress, record); });
  };
  Supervision supervision{observe, {}, on_stale};
  if (checkpoint) supervision.checkpoint = FromRecord(*std::exchange(checkpoint, std::nullopt));
  return VersionOf(encoded.Train(options_, std::move(supervision), execution_), observer);
}

NewVersion DatasetTraining::VersionOf(TrainedModel trained, const Observer& observer) const {
  observer({1, trained.summary, trained.monitoring_seconds}, nullptr);
  NewVersion version{
      {std::move(trained.model), ToJson(ToMessage(trained.summary, likelihood_offset_))}, {}};
  version.origin.set_source(v1::Version::SOURCE_JOB);
  version.origin.set_parent(parent());
  return version;
}

NewVersion DatasetTraining::RunOnline(RowSet rows,
                                      const std::optional<store::JobCheckpoint>& checkpoint,
                                      const Observer& observer,
                                      const std::function<void()>& on_stale) {
  OnlineTrainer& trainer = online_->trainer();
  const RandomKey key = trainer.ShuffleKey();
  const size_t count = rows.size();
  const std::string plan =
      fmt::format("{}rows {}x{}", rbm::Describe({trainer.settings(), online_->start().hidden()}),
                  count, rows.cols());
  const bool resumes = checkpoint && checkpoint->online_plan() == plan;
  if (checkpoint && !resumes) on_stale();
  if (resumes) {
    const OnlineState state = FromRecord(checkpoint->trainer());
    trainer = OnlineTrainer(state, state.options);
  }
  const auto observe = [&](size_t done) {
    observer({static_cast<double>(done) / count, trainer.Summary(), 0},
             [&](store::JobCheckpoint& record) {
               *record.mutable_trainer() = ToRecord(trainer.state());
               record.set_rows_done(done);
               record.set_online_plan(plan);
             });
  };
  trainer.AddShuffled(std::move(rows), resumes ? checkpoint->rows_done() : 0, key, observe,
                      execution_);
  return std::move(*online_).Finish(execution_);
}

}  // namespace rbm::server
