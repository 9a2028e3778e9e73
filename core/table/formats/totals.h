#pragma once

#include "core/table/cells.h"

namespace rbm {

// Whether it is Total, Sum or the like.
bool IsWordForTotal(std::string_view text);

// Keeps the sums of a table's columns, to tell a last row that holds the totals of the others.
class ColumnSums {
 public:
  explicit ColumnSums(size_t columns) : columns_(columns) {}

  void Add(size_t column, double number) {
    Sum& own = columns_[column];
    own.total += number;
    own.latest_is_largest = std::abs(number) > own.largest;
    if (own.latest_is_largest) own.largest = std::abs(number);
  }

  // The numbers of `row` must have been the last to be added. `rows` counts all.
  bool AreTotals(const CellsView& row, size_t rows) const;

 private:
  struct Sum {
    double total = 0;
    double largest = 0;
    bool latest_is_largest = false;
  };

  std::vector<Sum> columns_;
};

}  // namespace rbm
