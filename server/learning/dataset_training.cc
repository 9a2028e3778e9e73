#include "server/learning/dataset_training.h"

#include "server/convert/messages.h"
#include "server/convert/trainer_record.h"

namespace rbm::server {

DatasetTraining::DatasetTraining(const v1::JobSpec& spec, const Registry::Editor& editor,
                                 Datasets& datasets, Budget& memory, const Execution& execution)
    : datasets_(datasets), options_(spec.options()), train_(datasets.Open(spec.dataset())) {
  if (!v1::JobSpec::Mode_IsValid(spec.mode())) Reject("the job's mode is not known");
  CheckOptions(FromMessage(options_));
  const bool online = spec.mode() == v1::JobSpec::MODE_ONLINE;
  if (!spec.valid_dataset().empty()) valid_ = datasets.Open(spec.valid_dataset());
  if (online && valid_) Reject("an online update takes no validation rows");
  // Damage must show now, and not when the result is to be published.
  if (editor.exists()) editor.Manifest();

  if (editor.exists() && (online || spec.mode() == v1::JobSpec::MODE_CONTINUE)) {
    start_ = editor.Current();
    columns_ = start_->model.columns;
    visible_ = start_->model.rbm.visible;
    CheckSameColumns(options_, columns_);
  } else {
    columns_ = Infer(execution);
    visible_ = LayerOf(columns_, train_->head().width);
  }
  const size_t rows = train_->rows() + (valid_ ? valid_->rows() : 0);
  // Several orders of the rows, the samples that are scored, and a block on its way in.
  more_bytes_ = 16 * rows +
                std::min<size_t>(rows, 11'000) * visible_.size() * (visible_.discrete() ? 1 : 8) +
                (size_t{16} << 20);
  if (online) {
    online_.emplace(start_ ? OnlineUpdate(editor, options_, memory)
                           : OnlineUpdate(columns_, visible_, options_, memory));
    return;
  }
  const Recipe recipe =
      CheckTask(FromMessage(options_), visible_, train_->rows(), valid_ ? valid_->rows() : 0,
                start_ ? &start_->model.rbm : nullptr);
  more_bytes_ += TrainingBytes(recipe.settings, visible_, recipe.hidden);
}

Columns DatasetTraining::Infer(const Execution& execution) const {
  const v1::TableTraits& traits = train_->traits();
  ColumnRules rules{.base = {.scale = options_.has_scale() ? options_.scale() : 1,
                             .image = {traits.image().height(), traits.image().width()},
                             .absent_is_missing = options_.absent_is_missing(),
                             .zero_based = traits.zero_based(),
                             .missing_markers = {options_.missing_markers().begin(),
                                                 options_.missing_markers().end()}},
                    .shared_categories = traits.aligned()};
  for (const v1::ColumnChoice& choice : options_.column_types()) {
    rules.types.emplace_back(choice.column(), static_cast<ColumnType>(choice.type()));
  }
  return InferColumns(train_->head(), train_->Scanner(execution), rules);
}

void DatasetTraining::ForEachEncoded(const OpenDataset& dataset, const Execution& execution,
                                     const std::function<void(RowsView)>& visit) const {
  const auto run = [&] {
    RowEncoder encoder(columns_, visible_.size(), dataset.head());
    // A few categorical columns can make many units.
    dataset.Scanner(execution)([&](const CellsView& cells, size_t first_row) {
      ForEachBlock(cells.rows(), RowsPerBlock(visible_.size()), [&](size_t first, size_t count) {
        visit(encoder.Encode(cells.Slice(first, count), first_row + first));
      });
    });
  };
  if (&dataset == valid_.get()) return WithContext("in the validation rows", run);
  run();
}

void DatasetTraining::CheckRows(const Execution& execution) const {
  ForEachEncoded(*train_, execution, [](RowsView /*rows*/) {});
  if (valid_) ForEachEncoded(*valid_, execution, [](RowsView /*rows*/) {});
}

NewVersion DatasetTraining::Run(std::optional<store::JobCheckpoint> checkpoint,
                                const Observer& observer, const Execution& execution) {
  ScratchRows train(datasets_.folder(), datasets_.disk(), visible_.size());
  ForEachEncoded(*train_, execution, [&](RowsView rows) {
    train.Append(rows);
    for (size_t r = 0; r < rows.rows() && !visible_.discrete(); ++r) {
      likelihood_offset_ -= LogDeviations(columns_, rows, r) / train_->rows();
    }
  });
  train_.reset();
  if (online_)
    return RunOnline(*std::move(online_), {train.Map(), visible_}, checkpoint, observer, execution);
  ScratchRows valid(datasets_.folder(), datasets_.disk(), visible_.size());
  if (valid_) ForEachEncoded(*valid_, execution, [&](RowsView rows) { valid.Append(rows); });

  TrainingTask task{{train.Map(), visible_},
                    {valid.Map(), visible_},
                    start_ ? &start_->model.rbm : nullptr,
                    FromMessage(options_)};
  if (checkpoint) Load(*std::exchange(checkpoint, std::nullopt), task);
  const auto observe = [&](const TrainingProgress& progress) {
    observer(progress, [&](store::JobCheckpoint& record) { Store(progress, record); });
  };
  TrainedModel trained = Train(std::move(task), observe, execution);
  observer({1, trained.summary, trained.monitoring_seconds}, nullptr);
  trained.model.columns = columns_;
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
    const OnlineState state = FromRecord(checkpoint->trainer(), trainer.rbm());
    trainer = OnlineTrainer(state, state.options);
  }
  size_t done = checkpoint ? checkpoint->rows_done() : 0;
  const Save save = [&](store::JobCheckpoint& record) {
    *record.mutable_trainer() = ToRecord(OnlineTrainer(trainer).TakeState());
    record.set_rows_done(done);
  };
  while (done < rows.size()) {
    States block = rows.MakeStates(std::min(rows.size() - done, RowsPerBlock(visible_.size())));
    rows.Draw(done, key, block.view());
    trainer.Add(block.view(), execution);
    done += block.rows();
    observer({static_cast<double>(done) / rows.size(), trainer.Summary(), 0}, save);
  }
  return std::move(update).Finish(execution);
}

}  // namespace rbm::server
