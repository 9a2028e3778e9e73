#pragma once

#include <fcntl.h>

#include "core/io/table_reader.h"
#include "core/io/table_writer.h"

namespace rbm::test {

// In blocks of an odd size, to cross their boundaries.
inline Matrix ReadTable(const std::string& path, const ReadOptions& options = {}) {
  TableReader reader(path, options);
  const size_t cols = reader.shape().columns;
  std::vector<float> cells;
  for (ConstMatrixView rows = reader.Read(7); rows.rows != 0; rows = reader.Read(7)) {
    for (size_t r = 0; r < rows.rows; ++r)
      cells.insert(cells.end(), rows.row(r).begin(), rows.row(r).end());
  }
  return Matrix(ConstMatrixView{cells.data(), cells.size() / cols, cols, cols});
}

// Returns the path.
inline std::string WriteTable(const std::string& path, const Matrix& rows,
                              const OutputShape& shape = {}) {
  File file(path, O_WRONLY | O_CREAT | O_TRUNC);
  const auto writer = MakeTableWriter(path, file, shape);
  writer->Write(rows.view());
  writer->Finish();
  return path;
}

}  // namespace rbm::test
