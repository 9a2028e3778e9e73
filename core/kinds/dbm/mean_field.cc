#include "core/kinds/dbm/mean_field.h"

#include <cmath>

#include "core/base/eigen.h"
#include "core/kernels/product.h"

namespace rbm {

MeanField::MeanField(Stack stack, const Levels& typical, RowsView rows, RowsView top, size_t sweeps,
                     const Execution& execution)
    : stack_(std::move(stack)), execution_(execution) {
  for (size_t level = 0; level <= stack_.size(); ++level) {
    const size_t units = typical[level].size();
    means_.emplace_back(ConstMatrixView{typical[level].data(), rows.rows(), units, 0});
    fields_.emplace_back(level == 0 ? 0 : rows.rows(), units);
  }
  if (!top.empty()) CopyRows(top, means_.back().view());
  if (HasHoles(rows)) {
    known_ = ToMatrix(rows);
    barred_ = stack_[0]->visible.Barred(known_.view());
    fields_[0] = Matrix(rows.rows(), rows.cols());
    const auto known = AsEigen(known_.view()).array();
    AsEigen(means_[0].view()) = known.isNaN().select(AsEigen(means_[0].view()), known);
    rows = means_[0].view();
  } else {
    CopyRows(rows, means_[0].view());
  }
  first_from_below_ = Matrix(rows.rows(), LayerAt(stack_, 1).size());
  Infer(*stack_[0], Side::kHidden, rows, {.fields = first_from_below_.view()}, execution_);

  for (size_t sweep = 0; sweep < sweeps; ++sweep) {
    execution_.ThrowIfCancelled();
    for (size_t level = 1; level < stack_.size() + (top.empty() ? 1 : 0); ++level)
      UpdateHidden(level);
    if (known_.rows() != 0) UpdateHoles();
  }
}

Matrix MeanField::FromBelow(size_t level) const {
  if (level == 1) return first_from_below_;
  Matrix fields(means_[0].rows(), means_[level].cols());
  Infer(*stack_[level - 1], Side::kHidden, means(level - 1), {.fields = fields.view()}, execution_);
  return fields;
}

void MeanField::UpdateHidden(size_t level) {
  const Outputs outputs{.fields = fields_[level].view(), .means = means_[level].view()};
  if (level == stack_.size())
    return Infer(*stack_[level - 1], Side::kHidden, means(level - 1), outputs, execution_);
  MultiplyAndActivate(means(level + 1), stack_[level]->transposed, {}, {.fields = outputs.fields},
                      execution_);
  AsEigen(outputs.fields) += AsEigen(FromBelow(level).view());
  LayerAt(stack_, level).Activate(outputs.fields, {.means = outputs.means});
}

void MeanField::UpdateHoles() {
  Infer(*stack_[0], Side::kVisible, means(1),
        {.fields = fields_[0].view(), .means = means_[0].view(), .barred = barred_.view()},
        execution_);
  const auto known = AsEigen(known_.view()).array();
  AsEigen(means_[0].view()) = known.isNaN().select(AsEigen(means_[0].view()), known);
  Infer(*stack_[0], Side::kHidden, means(0), {.fields = first_from_below_.view()}, execution_);
}

Matrix MeanField::Joined(Side side) const {
  Matrix joined(means_[0].rows(), JoinedLayer(stack_, side).size());
  for (size_t level = 0; level <= stack_.size(); ++level) {
    if (SideOf(level) == side)
      CopyRows(means(level), joined.view().Columns(OffsetOf(stack_, level), means_[level].cols()));
  }
  return joined;
}

void MeanField::DrawHoles(RandomKey key, MatrixView rows) const {
  if (known_.rows() == 0) return;
  Matrix drawn(rows.rows, rows.cols);
  stack_[0]->visible.Activate(fields_[0].view(),
                              {.states = drawn.view(), .key = key, .barred = barred_.view()});
  AsEigen(rows) =
      AsEigen(known_.view()).array().isNaN().select(AsEigen(drawn.view()), AsEigen(rows));
}

// For any type of unit, its mean own energy less its entropy is (field - bias) . mean less the
// field's log-normalizer.
double MeanField::VisibleEnergy(size_t row) const {
  const Layer& layer = stack_[0]->visible;
  if (known_.rows() == 0) return layer.Energy(means(0), row);
  const RowsView own = means(0).Slice(row, 1);
  return Dot(own, fields_[0].row(row)) - Dot(own, layer.bias) -
         layer.LogWeight(fields_[0].row(row), known_.view(), row);
}

std::vector<double> MeanField::FreeEnergies() const {
  std::vector<double> energies(means_[0].rows());
  for (size_t r = 0; r < energies.size(); ++r) energies[r] = VisibleEnergy(r);
  for (size_t level = 1; level <= stack_.size(); ++level) {
    const Matrix from_below = FromBelow(level);
    for (size_t r = 0; r < energies.size(); ++r) {
      const std::span<const float> field = fields_[level].row(r);
      energies[r] += ((AsArray(field) - AsArray(from_below.row(r))) * AsArray(means_[level].row(r)))
                         .cast<double>()
                         .sum() -
                     LayerAt(stack_, level).LogNormalizer(field);
    }
  }
  return energies;
}

}  // namespace rbm
