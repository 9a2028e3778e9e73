#pragma once

// A table on disk: rows of bits padded to words while every cell is 0 or 1, and otherwise float32.

#include <filesystem>
#include <memory>

#include "core/base/rows.h"
#include "core/io/file.h"

namespace rbm::server {

// Rows that the operating system pages in on demand.
class MappedRows {
 public:
  // Throws kDataLoss unless the file has the size that the shape needs.
  MappedRows(const File& file, size_t rows, size_t cols, bool binary);

  RowsView rows() const { return rows_; }
  std::string_view bytes() const { return file_.bytes(); }

 private:
  MappedFile file_;
  RowsView rows_;
};

// Writes rows to a file that vanishes unless it is committed.
class RowFileWriter {
 public:
  RowFileWriter(std::filesystem::path path, size_t cols);

  size_t rows() const { return rows_; }
  size_t cols() const { return cols_; }
  bool binary() const { return binary_; }

  void Append(RowsView rows);
  // The rows so far. They outlive the writer.
  std::unique_ptr<MappedRows> Map() const;
  void Commit() { file_->Commit(); }

 private:
  void Widen();
  void AppendAsFloats(RowsView rows);

  std::filesystem::path path_;
  std::unique_ptr<AtomicFile> file_;
  size_t cols_;
  size_t rows_ = 0;
  bool binary_ = true;
};

}  // namespace rbm::server
