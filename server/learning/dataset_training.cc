#include "server/learning/dataset_training.h"

#include "server/convert/messages.h"
#include "server/convert/trainer_record.h"
#include "server/store/model_memory.h"

namespace rbm::server {
namespace {

using Part = TrainingTables::Part;

Table TableOf(const std::shared_ptr<const OpenDataset>& dataset) {
  return {dataset->head(), dataset->rows(),
          [dataset](const Execution& execution) { return dataset->Scanner(execution); }};
}

}  // namespace

DatasetTraining::DatasetTraining(const v1::JobSpec& spec, const Registry::Editor& editor,
                                 Datasets& datasets, Budget& memory, const Execution& execution)
    : datasets_(datasets), options_(spec.options()) {
  const std::shared_ptr<const OpenDataset> train = datasets.Open(spec.dataset());
  if (!v1::JobSpec::Mode_IsValid(spec.mode())) Reject("the job's mode is not known");
  const bool online = spec.mode() == v1::JobSpec::MODE_ONLINE;
  TrainingTables::Sources sources{TableOf(train), train->traits(), Open(spec.valid_dataset()),
                                  Open(spec.labels_dataset()), Open(spec.valid_labels_dataset())};
  if (online && sources.valid) Reject("an online update takes no validation rows");
  if (online && (sources.labels || !options_.label_column().empty()))
    Reject("an online update takes no labels");
  // Damage must show now, and not when the result is to be published.
  if (editor.exists()) editor.Manifest();
  if (editor.exists() && (online || spec.mode() == v1::JobSpec::MODE_CONTINUE))
    start_ = editor.Current();
  const Model* start = start_ ? &start_->model : nullptr;
  if (start == nullptr) CheckOptions(FromMessage(options_));

  Budget::Share inference(memory);
  sources.reserve = [&inference](size_t bytes) { inference.Add(bytes, "inferring the columns"); };
  const TrainingTables& tables = tables_.emplace(std::move(sources), options_, start, execution);
  const Layer& visible = tables.visible();
  const size_t rows = tables.RowsIn(Part::kTrain) + tables.RowsIn(Part::kValid);
  // Several orders of the rows, the samples that are scored, and a block on its way in.
  more_bytes_ =
      (tables.labels().empty() && options_.kind() <= v1::MODEL_KIND_RBM ? 16 : 32) * rows +
      std::min<size_t>(rows, 11'000) * visible.size() * (visible.discrete() ? 1 : 8) +
      (size_t{16} << 20);
  more_bytes_ += MemoryToDescribe(tables.columns());
  if (online) {
    online_.emplace(start_ ? OnlineUpdate(editor, options_, memory)
                           : OnlineUpdate(tables.columns(), visible, options_, memory));
    return;
  }
  more_bytes_ += CheckTask(FromMessage(options_), visible, tables.RowsIn(Part::kTrain),
                           tables.RowsIn(Part::kValid), tables.labels().size(), start);
}

std::optional<Table> DatasetTraining::Open(const std::string& name) {
  return name.empty() ? std::nullopt : std::optional(TableOf(datasets_.Open(name)));
}

void DatasetTraining::CheckRows(const Execution& execution) const {
  for (const Part part : {Part::kTrain, Part::kValid}) {
    tables_->ForEachEncoded(part, execution, [](RowsView /*rows*/) {});
    tables_->EncodedLabels(part, execution);
  }
}

NewVersion DatasetTraining::Run(std::optional<store::JobCheckpoint> checkpoint,
                                const Observer& observer, const Execution& execution) {
  const Layer& visible = tables_->visible();
  ScratchRows train(datasets_.folder(), datasets_.disk(), visible.size());
  tables_->ForEachEncoded(Part::kTrain, execution, [&](RowsView rows) {
    train.Append(rows);
    likelihood_offset_ += tables_->LikelihoodOffset(rows);
  });
  if (online_)
    return RunOnline(*std::move(online_), {train.Map(), visible}, checkpoint, observer, execution);
  ScratchRows valid(datasets_.folder(), datasets_.disk(), visible.size());
  tables_->ForEachEncoded(Part::kValid, execution, [&](RowsView rows) { valid.Append(rows); });
  const std::vector<int32_t> train_labels = tables_->EncodedLabels(Part::kTrain, execution);
  const std::vector<int32_t> valid_labels = tables_->EncodedLabels(Part::kValid, execution);

  TrainingTask task{{train.Map(), visible, train_labels},
                    {valid.Map(), visible, valid_labels},
                    start_ ? &start_->model : nullptr,
                    FromMessage(options_),
                    tables_->labels()};
  if (checkpoint) task.earlier = FromRecord(*std::exchange(checkpoint, std::nullopt));
  const auto observe = [&](const TrainingProgress& progress) {
    observer(progress, [&](store::JobCheckpoint& record) { Store(progress, record); });
  };
  TrainedModel trained = Train(std::move(task), observe, execution);
  observer({1, trained.summary, trained.monitoring_seconds}, nullptr);
  trained.model.columns = tables_->columns();
  NewVersion version{
      {std::move(trained.model), ToJson(ToMessage(trained.summary, likelihood_offset_))}, {}};
  version.origin.set_source(v1::Version::SOURCE_JOB);
  version.origin.set_parent(parent());
  return version;
}

// Files are often sorted, and a pass in that order would end knowing only their last part.
NewVersion DatasetTraining::RunOnline(OnlineUpdate update, RowSet rows,
                                      const std::optional<store::JobCheckpoint>& checkpoint,
                                      const Observer& observer, const Execution& execution) const {
  OnlineTrainer& trainer = update.trainer();
  const TrainingSummary before = trainer.Summary();
  const RandomKey key =
      RandomKey(before.options.seed).With(Purpose::kShuffle).With(before.train_rows);
  rows.Shuffle(key);
  if (checkpoint) {
    const OnlineState state = FromRecord(checkpoint->trainer());
    trainer = OnlineTrainer(state, state.options);
  }
  size_t done = checkpoint ? checkpoint->rows_done() : 0;
  const Save save = [&](store::JobCheckpoint& record) {
    *record.mutable_trainer() = ToRecord(OnlineTrainer(trainer).TakeState());
    record.set_rows_done(done);
  };
  while (done < rows.size()) {
    States block = rows.MakeStates(std::min(rows.size() - done, RowsPerBlock(rows.cols())));
    rows.Draw(done, key, block.view());
    trainer.Add(block.view(), execution);
    done += block.rows();
    observer({static_cast<double>(done) / rows.size(), trainer.Summary(), 0}, save);
  }
  return std::move(update).Finish(execution);
}

}  // namespace rbm::server
