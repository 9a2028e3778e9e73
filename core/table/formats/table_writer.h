#pragma once

#include <memory>

#include "core/base/file.h"
#include "core/table/columns.h"

namespace rbm {

// A grid shows this many rows at most.
inline constexpr size_t kMaxPictures = 1024;

// Writes rows to a borrowed file, as they come.
class TableWriter {
 public:
  virtual ~TableWriter() = default;
  // The cells are dense.
  virtual void Write(const CellsView& rows) = 0;
  virtual void Finish() {}
};

struct OutputShape {
  // For a CSV header.
  std::vector<std::string> names{};
  ImageShape image{};
  // The value that pictures show as white, or 0 for the largest.
  float white = 1;
  // One number a row, which .npy holds in one dimension.
  bool scalar = false;
};

// In lower case. The standard output gets CSV.
std::string OutputExtension(const std::filesystem::path& path);

// The path's extension picks the format: .npy (float32), .csv or .png.
std::unique_ptr<TableWriter> MakeTableWriter(const std::filesystem::path& path, File& file,
                                             const OutputShape& shape);

}  // namespace rbm
