#pragma once

#include <string>
#include <vector>

#include "core/io/table_reader.h"

namespace rbm {

// How a delimited text file holds its table.
struct TextLayout {
  char delimiter = ',';
  char decimal_mark = '.';
  // The records before the first row: titles and the header.
  size_t preamble = 0;
  // A row has `skipped` cells that are no data, then `columns` cells, then at most empty ones.
  size_t skipped = 0;
  size_t columns = 0;
  std::vector<std::string> names{};
};

// `start` is the file's first lines, or all of it if `whole`. Throws if they are ambiguous.
TextLayout DetectLayout(std::string_view start, bool whole, const ReadOptions& options);

}  // namespace rbm
