#include "server/learning/dataset_training.h"

#include "server/convert/messages.h"

namespace rbm::server {
namespace {

RowsView RowsOf(const OpenDataset& dataset) {
  return dataset.file ? dataset.file->rows() : RowsView();
}

template <typename Visit>
void ForEachEncoded(RowsView rows, RowEncoder encoder, const Execution& execution, Visit visit) {
  ForEachBlock(rows.rows(), RowsPerBlock(rows.cols()), [&](size_t first, size_t count) {
    execution.ThrowIfCancelled();
    visit(encoder.Encode(rows.Slice(first, count), first));
  });
}

}  // namespace

DatasetTraining::DatasetTraining(const v1::JobSpec& spec, const Registry::Editor& editor,
                                 const Datasets& datasets)
    : datasets_(datasets),
      options_(spec.options()),
      train_(datasets.Open(spec.dataset())),
      columns_(train_.columns),
      visible_units_(RowsOf(train_).cols()) {
  if (!v1::JobSpec::Mode_IsValid(spec.mode())) Reject("the job's mode is not known");
  if (!spec.valid_dataset().empty()) valid_ = datasets.Open(spec.valid_dataset());
  if (options_.has_scale()) columns_.scale = options_.scale();
  CheckColumns(columns_, visible_units_);

  if (spec.mode() == v1::JobSpec::MODE_ONLINE) {
    if (valid_.file) Reject("an online update takes no validation rows");
    online_ = editor.exists() ? OnlineUpdate(editor, options_)
                              : OnlineUpdate(columns_, visible_units_, options_);
    columns_ = online_->columns();
    visible_units_ = online_->visible_units();
    return;
  }
  if (spec.mode() == v1::JobSpec::MODE_CONTINUE && editor.exists()) {
    start_ = editor.Current();
    columns_ = start_->model.columns;
    visible_units_ = start_->model.rbm.visible.size();
    CheckSameScale(options_, columns_);
  } else if (editor.exists()) {
    // Damage must show now, and not when the result is to be published.
    editor.Manifest();
  }
  CheckTask(TaskOver(RowsOf(train_), RowsOf(valid_)));
}

TrainingTask DatasetTraining::TaskOver(RowsView train, RowsView valid) const {
  return {RowSet(train), RowSet(valid), start_ ? &start_->model.rbm : nullptr,
          FromMessage(options_)};
}

RowEncoder DatasetTraining::EncoderFor(const OpenDataset& dataset) const {
  return {columns_, visible_units_, RowsOf(dataset).cols(), dataset.columns.names};
}

void DatasetTraining::CheckRows(const Execution& execution) const {
  const auto check = [&](const OpenDataset& dataset) {
    ForEachEncoded(RowsOf(dataset), EncoderFor(dataset), execution, [](RowsView /*rows*/) {});
  };
  check(train_);
  if (valid_.file) WithContext("in the validation rows", [&] { check(valid_); });
}

void DatasetTraining::Encode(OpenDataset& dataset, const Execution& execution) const {
  if (!dataset.file || EncoderFor(dataset).only_checks()) return;
  RowFileWriter encoded = datasets_.Scratch(visible_units_);
  ForEachEncoded(RowsOf(dataset), EncoderFor(dataset), execution,
                 [&](RowsView rows) { encoded.Append(rows); });
  dataset.file = encoded.Map();
}

NewVersion DatasetTraining::Run(const Observer& observer, const Execution& execution) && {
  CheckRows(execution);
  Encode(train_, execution);
  if (online_) return RunOnline(*std::move(online_), observer, execution);
  Encode(valid_, execution);

  TrainedModel trained = Train(TaskOver(RowsOf(train_), RowsOf(valid_)), observer, execution);
  observer({1, trained.summary, trained.monitoring_seconds});
  NewVersion version{{{std::move(trained.rbm), columns_, std::move(trained.base_rates)},
                      ToJson(ToMessage(trained.summary))},
                     {}};
  version.origin.set_source(v1::Version::SOURCE_JOB);
  version.origin.set_parent(start_ ? start_->number : 0);
  return version;
}

// Files are often sorted, and a pass in that order would end knowing only their last part.
NewVersion DatasetTraining::RunOnline(OnlineUpdate update, const Observer& observer,
                                      const Execution& execution) {
  OnlineTrainer& trainer = update.trainer();
  const TrainingSummary before = trainer.Summary();
  const RandomKey key =
      RandomKey(before.options.seed).With(Purpose::kShuffle).With(before.train_rows);
  RowSet rows(RowsOf(train_));
  rows.Shuffle(key);
  ForEachBlock(rows.size(), RowsPerBlock(rows.cols()), [&](size_t first, size_t count) {
    BitMatrix block(count, rows.cols());
    rows.Draw(first, key, block.view());
    trainer.Add(block.view(), execution);
    observer({static_cast<double>(first + count) / rows.size(), trainer.Summary(), 0});
  });
  return std::move(update).Finish(execution);
}

}  // namespace rbm::server
