#pragma once

// What the steps of InferColumns() share.

#include "core/table/inference/column_inference.h"
#include "core/table/inference/column_survey.h"

namespace rbm {

// A column whose type is being decided.
struct Candidate {
  Column column;
  ColumnSurvey seen{};
  // An option names this very column, or else all of them.
  std::optional<ColumnType> asked{};
  bool asked_by_name = false;

  size_t cells() const { return seen.numbers() + seen.texts(); }
};

// The table as the steps see it.
struct InferenceInput {
  // Takes a block of dense cells, and the number of its first row.
  using Visit = std::function<void(const CellsView&, size_t)>;

  // One pass over the table for all the visits, or none if there are none.
  void Scan(const std::vector<Visit>& visits) const;

  const TableHead& head;
  // Marked cells are missing.
  TableScan scan;
  size_t rows;
  // What stands in the cells that sparse rows do not list.
  float absent;
  const Reserve& reserve;
};

}  // namespace rbm
