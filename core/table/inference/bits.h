#pragma once

#include "core/table/inference/candidate.h"

namespace rbm {

// Settles the columns of 0 and 1 that no option has given a type. Some form one-hot blocks. Among
// larger numbers, the others are counts that happen not to have reached 2. Borrows the input and
// the candidates.
class BitColumns {
 public:
  BitColumns(const InferenceInput& input, std::vector<Candidate>& candidates);

  // Each step adds its visit for the next pass, if it needs one. The second does if there are
  // holes.
  void Count(std::vector<InferenceInput::Visit>& visits);
  void FindBlocks(std::vector<InferenceInput::Visit>& visits);
  // The other columns must be settled by now. The result counts in units.
  std::vector<Block> Finish();

 private:
  const InferenceInput& input_;
  std::vector<Candidate>& candidates_;
  // Only the columns in question give units here, which are in their order.
  Columns columns_;
  std::vector<size_t> places_;
  std::optional<RowEncoder> encoder_;
  std::optional<BlockFinder> finder_;
  std::vector<Block> blocks_;
};

}  // namespace rbm
