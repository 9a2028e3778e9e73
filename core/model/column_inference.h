#pragma once

#include <functional>

#include "core/model/row_encoder.h"

namespace rbm {

// Calls its argument with each block of a table's rows and the number of the block's first. It may
// be called more than once.
using TableScan = std::function<void(const std::function<void(const CellsView&, size_t)>&)>;

struct ColumnRules {
  // All but the list, which is what is inferred.
  Columns base{};
  // A column's name, its number from 1, or "*" for all that are no ids. Later ones win.
  std::vector<std::pair<std::string, ColumnType>> types{};
  // As in an alignment, the text columns share one set of categories.
  bool shared_categories = false;
  // Is told of each amount of memory that the inference takes, and may throw to end it.
  std::function<void(size_t bytes)> reserve = [](size_t /*bytes*/) {};
};

// Decides each column's type from its cells; docs/tables.md has the rules. The result does not
// depend on how the table is cut into blocks.
Columns InferColumns(const TableHead& head, const TableScan& raw_scan, const ColumnRules& rules);

}  // namespace rbm
