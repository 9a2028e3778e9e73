#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/io/byte_source.h"
#include "core/model/columns.h"

namespace rbm {

// Whatever is unset is told from the file.
struct ReadOptions {
  std::optional<char> delimiter{};
  std::optional<char> decimal_mark{};
  std::optional<bool> header{};
  std::string encoding = "UTF-8";
  // The width that the rows should have, if known. It settles whether a one-dimensional array is a
  // row or a column.
  size_t expected_columns = 0;
  // Otherwise the bytes of IDX images are divided by 255.
  bool raw_image_bytes = false;
};

struct TableShape {
  size_t columns = 0;
  // Empty without a header.
  std::vector<std::string> names{};
  ImageShape image{};
};

// The part of reading that depends on the file's format.
class TableFormat {
 public:
  virtual ~TableFormat() = default;
  virtual const TableShape& shape() const = 0;
  // Fills as many rows as are left, and returns their number.
  virtual size_t Read(MatrixView rows) = 0;
};

// Streams the rows of delimited text, .npy or IDX, told apart by content, gzipped or not. Errors
// begin with the path.
class TableReader {
 public:
  explicit TableReader(std::string path, const ReadOptions& options = {});

  const std::string& path() const { return path_; }
  const TableShape& shape() const { return format_->shape(); }
  double Progress() const { return source_->Progress(); }

  // Up to `count` rows, and none at the end. Valid until the next call. A file without any rows is
  // an error.
  ConstMatrixView Read(size_t count);

 private:
  std::string path_;
  std::unique_ptr<ByteSource> source_;
  std::unique_ptr<TableFormat> format_;
  Matrix rows_;
  bool any_rows_ = false;
};

}  // namespace rbm
