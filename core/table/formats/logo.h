#pragma once

// Filters over sequences, as biologists draw motifs.

#include <string>
#include <vector>

#include "core/base/matrix.h"

namespace rbm {

// Each row is a filter, with a weight for each place and letter.
struct Motifs {
  // At each place, the letter that the filter favours most. A capital stands for one that has over
  // half of the chance there.
  std::string Consensus(size_t filter) const;

  // A PNG with a sequence logo for each filter, in order. At each place the letters are stacked in
  // proportion to their chances, and the stack is as high as the information in them.
  std::string Logos() const;

  // The softmax of a place's weights.
  std::vector<double> ChancesAt(size_t filter, size_t place) const;
  size_t places() const { return filters.cols / letters.size(); }

  ConstMatrixView filters;
  // Each is shown by its first character.
  std::vector<std::string> letters;
};

}  // namespace rbm
