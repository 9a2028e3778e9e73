#pragma once

#include "core/table/inference/candidate.h"
#include "core/table/inference/level_cutting.h"

namespace rbm {

// Finds the levels of the numeric and date columns. Borrows the input and the candidates.
class LevelFinder {
 public:
  // `budget` is as in ColumnOptions.
  LevelFinder(const InferenceInput& input, std::vector<Candidate>& candidates, size_t budget);

  // Each step adds its visit for the next pass, if it needs one. The second does if the table has
  // more rows than the first has kept.
  void Sample(std::vector<InferenceInput::Visit>& visits);
  void Cut(std::vector<InferenceInput::Visit>& visits);
  void Finish();

 private:
  struct Tally {
    size_t column;
    std::vector<double> sample{};
    std::optional<LevelCutter> cutter{};
  };

  // Nothing for a cell that is missing, or that will be refused later, with its place.
  std::optional<double> ValueOf(const Cell& cell, const Tally& tally) const;

  const InferenceInput& input_;
  std::vector<Candidate>& candidates_;
  size_t budget_;
  std::vector<Tally> tallies_;
  size_t sampled_rows_ = 0;
};

// Those of a column of 0 and 1.
NumberLevels LevelsOfBits(const ColumnSurvey& seen);

}  // namespace rbm
