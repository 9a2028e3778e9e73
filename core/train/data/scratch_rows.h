#pragma once

#include <filesystem>
#include <optional>

#include "core/base/file.h"
#include "core/base/rows.h"

namespace rbm {

// Unit values in a file without a name, which the operating system pages in on demand. They take
// one bit each for as long as they all come packed, and are masked rows while they have no
// fractions.
class ScratchRows {
 public:
  // `reserve_disk` is told of the bytes before they are written, and may throw.
  ScratchRows(std::filesystem::path folder, std::function<void(size_t)> reserve_disk, size_t cols);

  void Append(RowsView rows);
  // The rows so far. Valid until the next call.
  RowsView Map();

 private:
  enum class Form { kBits, kMasked, kFloats };

  void Write(std::string_view bytes);
  // False if the rows do not fit the file's form.
  bool TryToAppend(RowsView rows);

  std::filesystem::path folder_;
  File file_;
  std::function<void(size_t)> reserve_disk_;
  std::optional<MappedFile> mapped_;
  size_t cols_;
  size_t rows_ = 0;
  Form form_ = Form::kBits;
};

}  // namespace rbm
