#pragma once

// Questions about records that several steps of telling a file's layout ask.

#include <algorithm>
#include <span>

#include "core/table/cell_text.h"
#include "core/table/formats/record_parser.h"

namespace rbm {

using Records = std::span<const Record>;

inline bool IsNumber(std::string_view cell) {
  return ParseNumber(cell, '.') || ParseNumber(cell, ',');
}
inline bool IsText(std::string_view cell) { return !IsNumber(cell) && !IsMissing(cell); }
inline bool IsFilled(std::string_view cell) { return !cell.empty(); }

template <typename Predicate>
size_t CountCells(const Record& record, Predicate predicate) {
  size_t count = 0;
  for (size_t c = 0; c < record.size(); ++c) count += predicate(record[c]) ? 1 : 0;
  return count;
}

inline bool AllText(const Record& record) { return CountCells(record, IsText) == record.size(); }

// A row may begin with # too, as a colour or a rank does. Then it has the table's width, and no
// space follows the #.
inline bool IsComment(const Record& record, size_t width) {
  if (!record.hashed) return false;
  const std::string_view first = record[0];
  if (IsMissing(first)) return false;
  return record.size() != width || first == "#" || first.starts_with("# ") ||
         first.starts_with("##") || (width > 1 && CountCells(record, IsFilled) == 1);
}

// A file that was joined on may have brought its byte-order mark along.
inline bool SameCells(const Record& later, const Record& first) {
  const size_t mark = later.text.starts_with("\xef\xbb\xbf") ? 3 : 0;
  return std::string_view(later.text).substr(mark) == first.text &&
         std::ranges::equal(later.ends, first.ends,
                            [mark](size_t own, size_t other) { return own == other + mark; });
}

}  // namespace rbm
