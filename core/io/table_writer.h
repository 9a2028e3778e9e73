#pragma once

#include <memory>

#include "core/io/file.h"
#include "core/model/columns.h"

namespace rbm {

// A grid shows this many rows at most.
inline constexpr size_t kMaxPictures = 1024;

// Writes rows to a borrowed file, as they come.
class TableWriter {
 public:
  virtual ~TableWriter() = default;
  virtual void Write(ConstMatrixView rows) = 0;
  virtual void Finish() {}
};

struct OutputShape {
  // Names make a CSV header; the scale and the image shape are for pictures.
  Columns columns{};
  // One number a row, which .npy holds in one dimension.
  bool scalar = false;
};

// The path's extension picks the format: .npy (float32), .csv or .png.
std::unique_ptr<TableWriter> MakeTableWriter(const std::filesystem::path& path, File& file,
                                             const OutputShape& shape);

}  // namespace rbm
