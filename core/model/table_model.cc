#include "core/base/system_limits.h"
#include "core/model/model_file.h"
#include "core/model/online_update.h"
#include "core/model/option_table.h"
#include "core/model/queries.h"
#include "core/model/training_tables.h"
#include "core/rbm.h"
#include "core/table/formats/table_reader.h"

namespace rbm {
namespace {

Execution OnAllCores() {
  static ThreadPool pool(UsableCores());
  return Execution(&pool);
}

// A block of a table's rows, as cells and as the values of a model's units.
struct RowBlock {
  CellsView cells;
  RowsView units;
  size_t first_row;
  RowEncoder& encoder;
};

void ForEachBlockOf(const Table& table, const Model& model,
                    const std::function<void(const RowBlock&)>& visit) {
  table.Locating([&] {
    RowEncoder encoder(model.columns, model.visible().size(), table.head);
    table.scan([&](const CellsView& all, size_t first_row) {
      ForEachBlock(all.rows(), RowsPerBlock(model.Width()), [&](size_t first, size_t count) {
        const CellsView cells = all.Slice(first, count);
        visit({cells, encoder.Encode(cells, first_row + first), first_row + first, encoder});
      });
    });
  });
}

}  // namespace

Table ReadTable(const std::filesystem::path& path) {
  return TableInFile(path, {.may_have_categories = true});
}

TableModel::TableModel(Model model) : model_(std::make_shared<const Model>(std::move(model))) {}

TableModel TableModel::Fit(const Table& rows, const TrainingOptions& options,
                           const ColumnOptions& columns) {
  const TrainingTables tables({rows}, ForKind(columns, options), nullptr);
  EncodedTables encoded(tables, std::filesystem::temp_directory_path());
  return TableModel(encoded.Train(options, {}, OnAllCores()).model);
}

TableModel TableModel::Update(const Table& rows, const TrainingOptions& options) const {
  OnlineTrainer trainer = StartOnline(*model_, false, options);
  const TrainingTables tables({rows}, {}, model_.get());
  EncodedTables encoded(tables, std::filesystem::temp_directory_path());
  trainer.AddShuffled(
      encoded.train(), 0, trainer.ShuffleKey(), [](size_t /*done*/) {}, OnAllCores());
  return TableModel(UpdatedModel(*model_, trainer, OnAllCores()));
}

TableModel TableModel::Load(const std::filesystem::path& path) {
  const MappedFile file(path);
  return TableModel(WithContext(path.native(), [&] { return ParseModel(file.bytes()).model; }));
}

void TableModel::Save(const std::filesystem::path& path) const {
  AtomicFile out(path);
  out.InheritPermissions();
  out.file().Write(SerializeModel(*model_, ""));
  out.Commit();
}

Matrix TableModel::Features(const Table& rows, size_t layer) const {
  Matrix features(rows.rows, model_->hidden(layer).size());
  ForEachBlockOf(rows, *model_, [&](const RowBlock& block) {
    ComputeFeatures(*model_, layer, block.units, std::nullopt, block.first_row,
                    features.view().Slice(block.first_row, block.units.rows()), OnAllCores());
  });
  return features;
}

std::vector<std::string> TableModel::Predict(const Table& rows) const {
  std::vector<std::string> labels;
  ForEachBlockOf(rows, *model_, [&](const RowBlock& block) {
    const Cells chosen = MostProbableLabels(*model_, Classify(*model_, block.units, OnAllCores()));
    for (size_t r = 0; r < chosen.rows(); ++r) labels.emplace_back(chosen.view().TextAt(r, 0));
  });
  return labels;
}

Cells TableModel::Impute(const Table& rows) const {
  Cells all(rows.rows, rows.head.width);
  ForEachBlockOf(rows, *model_, [&](const RowBlock& block) {
    Cells cells(block.cells, model_->columns.absent());
    rbm::Impute(*model_, block.encoder, {.first_row = block.first_row}, cells, OnAllCores());
    for (size_t r = 0; r < cells.rows(); ++r) {
      for (size_t c = 0; c < cells.cols(); ++c)
        all.Set(block.first_row + r, c, cells.view().At(r, c));
    }
  });
  return all;
}

Cells TableModel::Sample(size_t count, uint64_t seed) const {
  States states = model_->visible().MakeStates(count);
  model_->machine->MakeRowSampler({.key = RandomKey(seed)}, OnAllCores())
      ->Sample(0, {}, states.view(), {});
  return DecodeRows(model_->columns, states.view(), {Decoding::Results::kDraws, RandomKey(seed)});
}

}  // namespace rbm
