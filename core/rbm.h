#pragma once

// The one header of the core library. It fits a model of any kind to a table, and uses it:
//
//   const rbm::Table rows = rbm::ReadTable("customers.csv");
//   const rbm::TableModel model = rbm::TableModel::Fit(rows);
//   const rbm::Matrix features = model.Features(rows);
//
// Failures are thrown as rbm::Error.

#include <filesystem>
#include <memory>

#include "core/table/table.h"
#include "core/train/options.h"

namespace rbm {

// Delimited text, .npy, IDX, LIBSVM or FASTA, gzipped or not. The file is read again at each use.
// For rows in memory, call TableOf({matrix.view()}).
Table ReadTable(const std::filesystem::path& path);

struct Model;

// A trained model with its columns, which applies them to every table that it is given: by name if
// both have names, and otherwise by position. It never changes, so copies are cheap and any number
// of threads may use one. Its work is shared among all usable cores.
class TableModel {
 public:
  // Infers the columns and trains. The same rows and options give the same model as `rbm train`
  // does.
  static TableModel Fit(const Table& rows, const TrainingOptions& options = {},
                        const ColumnOptions& columns = {});
  // The model after one more online pass over the rows.
  TableModel Update(const Table& rows, const TrainingOptions& options = {}) const;

  // The files of `rbm export` and `rbm import`.
  static TableModel Load(const std::filesystem::path& path);
  void Save(const std::filesystem::path& path) const;

  // The means of a hidden layer, which is counted from 1 and the top one by default.
  Matrix Features(const Table& rows, size_t layer = 0) const;
  // Each row's most probable label, if the model was fitted with a label column.
  std::vector<std::string> Predict(const Table& rows) const;
  // The rows with their missing cells filled, each by the value nearest to its expectation.
  Cells Impute(const Table& rows) const;
  // Rows of the columns that the model has learned from.
  Cells Sample(size_t count, uint64_t seed = 0) const;

 private:
  explicit TableModel(Model model);

  std::shared_ptr<const Model> model_;
};

}  // namespace rbm
