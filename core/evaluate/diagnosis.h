#pragma once

#include <string>
#include <vector>

#include "core/layers/rbm.h"

namespace rbm {

// Something about a model or its training that its owner should know.
struct Diagnosis {
  enum class Kind {
    kDeadUnits = 1,
    kSaturatedUnits = 2,
    kOverfitting = 3,
    kPoorMixing = 4,
    kLittleLearned = 5
  };

  Kind kind;
  // What was seen, and what to try.
  std::string message;
};

// Reports hidden units that are off, or on, for every one of the rows.
std::vector<Diagnosis> DiagnoseUnits(const Rbm& rbm, RowsView rows,
                                     const Execution& execution = {});

}  // namespace rbm
