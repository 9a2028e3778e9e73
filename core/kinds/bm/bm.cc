#include "core/kinds/bm/bm.h"

namespace rbm {

Layer Bm::Units() const {
  Layer units = visible;
  if (hidden.size() != 0) units.Extend(hidden);
  return units;
}

void CheckBmShape(const Layer& visible, size_t hidden_units) {
  if (!visible.discrete()) {
    RejectWith({"COLUMN_TYPE"},
               "a bm takes no Gaussian columns: coupled Gaussian units have no proper distribution "
               "once the couplings are large; make such columns numeric, or use a dbm");
  }
  if (visible.size() == 0 || visible.size() + hidden_units > kMaxBmUnits) {
    Reject("a bm has 1 to {} units in all, not {} visible and {} hidden; use an rbm or a dbm",
           kMaxBmUnits, visible.size(), hidden_units);
  }
}

void CheckBm(const Bm& bm) {
  CheckBmShape(bm.visible, bm.hidden.size());
  const Layer units = bm.Units();
  const Matrix& couplings = bm.couplings;
  for (const Group& variable : units.Variables()) {
    for (size_t i = variable.first; i < variable.first + variable.size; ++i) {
      for (size_t j = variable.first; j < units.size(); ++j) {
        if (couplings(i, j) != couplings(j, i))
          Reject("the couplings must be symmetric, and differ between units {} and {}", i + 1,
                 j + 1);
        if (j < variable.first + variable.size && couplings(i, j) != 0)
          Reject("unit {} is coupled to its own variable; the diagonal must be zero", i + 1);
      }
    }
  }
}

std::vector<WeightBlock> SelfCouplings(const Layer& units) {
  std::vector<WeightBlock> blocks;
  for (const Group& variable : units.Variables())
    blocks.push_back({variable.first, variable.size, variable.first, variable.size});
  return blocks;
}

}  // namespace rbm
