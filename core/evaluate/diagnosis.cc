#include "core/evaluate/diagnosis.h"

namespace rbm {

std::vector<Diagnosis> DiagnoseUnits(const Rbm& rbm, RowsView rows, const Execution& execution) {
  // Other units do not saturate.
  if (!rbm.hidden.binary()) return {};
  const size_t units = rbm.hidden.size();
  std::vector<float> lowest(units, 1);
  std::vector<float> highest(units, 0);
  ForEachBlock(rows.rows(), RowsPerBlock(units), [&](size_t first, size_t count) {
    Matrix features(count, units);
    Infer(rbm, Side::kHidden, rows.Slice(first, count), {.means = features.view()}, execution);
    for (size_t r = 0; r < count; ++r) {
      for (size_t j = 0; j < units; ++j) {
        lowest[j] = std::min(lowest[j], features(r, j));
        highest[j] = std::max(highest[j], features(r, j));
      }
    }
  });

  constexpr float kOff = 0.02F;
  // A few idle units are normal, and cost little.
  constexpr double kWorthTelling = 0.05;
  std::vector<Diagnosis> diagnoses;
  const auto tell = [&](Diagnosis::Kind kind, size_t count, const char* what) {
    if (count < kWorthTelling * units) return;
    diagnoses.push_back({kind, fmt::format("{} of {} hidden units are {} for every row; try a "
                                           "lower learning rate, or fewer units",
                                           count, units, what)});
  };
  tell(Diagnosis::Kind::kDeadUnits,
       std::ranges::count_if(highest, [](float p) { return p < kOff; }), "dead: off");
  tell(Diagnosis::Kind::kSaturatedUnits,
       std::ranges::count_if(lowest, [](float p) { return p > 1 - kOff; }), "saturated: on");
  return diagnoses;
}

}  // namespace rbm
