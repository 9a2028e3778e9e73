#pragma once

#include <filesystem>
#include <optional>

#include "core/base/rows.h"
#include "core/io/file.h"
#include "server/ops/budget.h"

namespace rbm::server {

// Unit values in a file without a name, which the operating system pages in on demand. They take
// one bit each for as long as they all come packed.
class ScratchRows {
 public:
  ScratchRows(std::filesystem::path folder, Budget& disk, size_t cols);

  void Append(RowsView rows);
  // The rows so far. Valid until the next call.
  RowsView Map();

 private:
  void Write(std::string_view bytes);
  void AppendAsFloats(RowsView rows);

  std::filesystem::path folder_;
  File file_;
  Budget::Share disk_;
  std::optional<MappedFile> mapped_;
  size_t cols_;
  size_t rows_ = 0;
  bool packed_ = true;
};

}  // namespace rbm::server
