#pragma once

#include <fcntl.h>

#include "core/table/formats/table_reader.h"
#include "core/table/formats/table_writer.h"

namespace rbm::test {

using TextTable = std::vector<std::vector<std::string>>;

// These two read in blocks of an odd size, to cross their boundaries.
inline Matrix ReadNumbers(const std::string& path, const ReadOptions& options = {}) {
  TableReader reader(path, options);
  const size_t cols = reader.shape().columns;
  std::vector<float> cells;
  for (CellsView block = reader.Read(7); block.rows() != 0; block = reader.Read(7)) {
    const Matrix rows = NumbersOf(block);
    for (size_t r = 0; r < rows.rows(); ++r)
      cells.insert(cells.end(), rows.row(r).begin(), rows.row(r).end());
  }
  return Matrix(ConstMatrixView{cells.data(), cells.size() / cols, cols, cols});
}

inline void AppendLabels(const CellsView& block, TextTable& table) {
  const Cells cells(block);
  for (size_t r = 0; r < cells.rows(); ++r) {
    table.emplace_back();
    for (size_t c = 0; c < cells.cols(); ++c) {
      const Cell cell = cells.view().At(r, c);
      table.back().push_back(cell.missing() ? "" : cell.Label());
    }
  }
}

// The header, if there is one, is the first row.
inline TextTable ReadText(const std::string& path, const ReadOptions& options = {}) {
  TableReader reader(path, options);
  TextTable table;
  if (!reader.shape().names.empty()) table.push_back(reader.shape().names);
  for (CellsView block = reader.Read(7); block.rows() != 0; block = reader.Read(7))
    AppendLabels(block, table);
  return table;
}

inline Cells CellsOf(const TextTable& table) {
  Cells cells(table.size(), table[0].size());
  for (size_t r = 0; r < cells.rows(); ++r) {
    for (size_t c = 0; c < cells.cols(); ++c) cells.Set(r, c, ParseCell(table[r][c]));
  }
  return cells;
}

// Returns the path.
inline std::string WriteTable(const std::string& path, const Matrix& rows,
                              const OutputShape& shape = {}) {
  File file(path, O_WRONLY | O_CREAT | O_TRUNC);
  const auto writer = MakeTableWriter(path, file, shape);
  writer->Write({rows.view()});
  writer->Finish();
  return path;
}

}  // namespace rbm::test
