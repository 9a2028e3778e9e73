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
  // Titles and the header come before it.
  size_t first_line = 0;
  // The cells of most records. A line that begins with # and has another number is a comment.
  size_t width = 0;
  // A row has `skipped` cells that are no data, then `columns` cells, then at most empty ones.
  size_t skipped = 0;
  size_t columns = 0;
  std::vector<std::string> names{};
  // As it stands in the file, if no row could look like it.
  std::optional<Record> header{};
  // Each line is one word, with a 0 or 1 for each column.
  bool joined_bits = false;
  // These are of the first rows: whether any has text, and which columns have numbers.
  bool has_text = false;
  std::vector<bool> has_numbers{};
};

// `start` is the file's first lines, or all of it if `whole`. Throws if they are ambiguous.
TextLayout DetectLayout(std::string_view start, bool whole, const ReadOptions& options);

// Unset if the rows do not show it. Throws if they need it all the same.
std::optional<char> DetectDecimalMark(std::span<const Record> rows, char delimiter);

}  // namespace rbm
