#pragma once

#include <memory>

#include "core/table/inference/candidate.h"
#include "core/table/inference/distinct_values.h"

namespace rbm {

// Finds the categories of the columns that are categorical so far, pools their rare values, and
// sets aside the columns that have no common ones. Borrows the input and the candidates.
class CategoryFinder {
 public:
  // If `shared`, all columns get the same categories.
  CategoryFinder(const InferenceInput& input, std::vector<Candidate>& candidates, bool shared);

  // Each step adds its visit for the next pass, if it needs one. One pass does for a usual table.
  // With more text than that keeps, a second reads what is needed.
  void Count(std::vector<InferenceInput::Visit>& visits);
  void Choose(std::vector<InferenceInput::Visit>& visits);
  void Finish();

 private:
  struct Tally {
    size_t column;
    std::shared_ptr<DistinctValues> values;
  };

  // Returns the number of categories.
  size_t Settle(const Tally& tally);
  template <typename Take>
  InferenceInput::Visit ForEachCell(Take take);

  const InferenceInput& input_;
  std::vector<Candidate>& candidates_;
  bool shared_;
  std::vector<Tally> tallies_;
  size_t used_bytes_ = 0;
  size_t reserved_bytes_ = 0;
};

}  // namespace rbm
