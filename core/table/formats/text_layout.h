#pragma once

#include <string>
#include <vector>

#include "core/table/formats/record_parser.h"
#include "core/table/formats/table_reader.h"

namespace rbm {

// How a delimited text file holds its table.
struct TextLayout {
  char delimiter = ',';
  // Unset while no number has shown it.
  std::optional<char> decimal_mark{};
  // The records before the first row: titles and the header.
  size_t preamble = 0;
  // A row has `skipped` cells that are no data, then `columns` cells, then at most empty ones.
  size_t skipped = 0;
  size_t columns = 0;
  std::vector<std::string> names{};
};

// `start` is the file's first lines, or all of it if `whole`. Throws if they are ambiguous.
TextLayout DetectLayout(std::string_view start, bool whole, const ReadOptions& options);

// Unset if the rows do not show it. Throws if they need it all the same.
std::optional<char> DetectDecimalMark(std::span<const Record> rows, char delimiter);

}  // namespace rbm
