#include "core/kinds/conv/conv_rbm.h"

namespace rbm {
namespace {

Layer PooledLayer(const ConvShape& shape) {
  Layer layer = UniformLayer(UnitType::kBinary, shape.pooled().size());
  layer.shape = shape.pooled();
  return layer;
}

size_t HiddenFloats(const ConvShape& shape) {
  return shape.map().size() / shape.filters * Matrix::StrideFor(shape.filters);
}

}  // namespace

ConvRbm::ConvRbm(const ConvShape& shape, Layer visible, Matrix filters, std::vector<float> bias)
    : ConvRbm(std::make_shared<const Frame>(Frame{shape, Windows(shape), PooledLayer(shape)}),
              std::move(visible), std::move(filters), std::move(bias)) {}

ConvRbm::ConvRbm(std::shared_ptr<const Frame> frame, Layer visible, Matrix filters,
                 std::vector<float> bias)
    : frame_(std::move(frame)),
      visible_(std::move(visible)),
      filters_(std::move(filters)),
      stamps_(StampsOf(filters_, frame_->windows)),
      bias_(std::move(bias)) {
  visible_.shape = shape().input;
}

ConvRbm ConvRbm::With(Layer visible, Matrix filters, std::vector<float> bias) const {
  return {frame_, std::move(visible), std::move(filters), std::move(bias)};
}

// The way down is sparse, and a hidden unit's exponential and draw cost as much as many weights.
size_t ConvStepCost(const ConvShape& shape) {
  constexpr size_t kCostOfHiddenUnit = 50;
  constexpr size_t kCostOfVisibleUnit = 100;
  return 2 * HiddenFloats(shape) * (shape.filter().size() + kCostOfHiddenUnit) +
         kCostOfVisibleUnit * shape.input.size();
}

size_t RowPassBytes(const ConvShape& shape) {
  return 2 * sizeof(float) * (HiddenFloats(shape) + shape.input.size());
}

RowPass::RowPass(const ConvRbm& rbm)
    : rbm_(rbm),
      unpacked_(1, rbm.visible().size()),
      inputs_(rbm.windows().places.size(), rbm.bias().size()) {}

void RowPass::Take(RowsView rows, size_t row) {
  if (rows.packed()) CopyRows(rows.Slice(row, 1), unpacked_.view());
  values_ = rows.packed() ? unpacked_.row(0) : rows.floats().row(row);
  const Windows& windows = rbm_.windows();
  SumWindows(values_.data(), windows.places, windows.taps, rbm_.filters(), false, inputs_);
}

double RowPass::LogNormalizer(float beta) const {
  double sum = 0;
  Pool({.beta = beta, .log_normalizer = &sum});
  return sum;
}

Matrix& RowPass::hidden() {
  if (hidden_.rows() == 0) hidden_ = Matrix(inputs_.rows(), inputs_.cols());
  return hidden_;
}

void RowPass::Descend(std::span<float> fields) {
  fields_.resize(fields.size() + kCacheLineFloats);
  std::ranges::copy(rbm_.visible().bias, fields_.begin());
  SpreadWindows(hidden(), rbm_.stamps(), rbm_.windows(), fields_.data());
  std::copy_n(fields_.begin(), fields.size(), fields.begin());
}

void ForEachGroup(const ConvRbm& rbm, size_t rows, const Execution& execution,
                  const std::function<void(RowPass&, size_t, size_t)>& visit) {
  // Small rows share a pass and fill the lanes of the kernel that draws categories. A large row is
  // work enough by itself.
  constexpr size_t kWorkOfGroup = 128'000'000;
  const size_t cost = ConvStepCost(rbm.shape());
  const size_t group = std::clamp<size_t>(kWorkOfGroup / cost, 1, rows >= 256 ? 32 : 16);
  execution.ParallelFor(CeilDiv(rows, group), rows * cost / 8, [&](size_t task) {
    execution.ThrowIfCancelled();
    RowPass pass(rbm);
    visit(pass, task * group, std::min(group, rows - task * group));
  });
}

void InferPooled(const ConvRbm& rbm, RowsView rows, const Outputs& outputs,
                 const Execution& execution) {
  ForEachGroup(rbm, rows.rows(), execution, [&](RowPass& pass, size_t first, size_t count) {
    Matrix own(outputs.means.empty() ? 1 : 0, rbm.pooled().size());
    for (size_t r = first; r < first + count; ++r) {
      const MatrixView chances = outputs.means.empty() ? own.view() : outputs.means.Slice(r, 1);
      pass.Take(rows, r);
      pass.Pool({.pooled = chances.row(0)});
      if (outputs.states.empty()) continue;
      rbm.pooled().DrawProbabilities(chances, outputs.key.With(outputs.first_row + r),
                                     outputs.states.Slice(r, 1));
    }
  });
}

std::vector<double> FreeEnergy(const ConvRbm& rbm, RowsView rows, const Execution& execution) {
  std::vector<double> energies(rows.rows());
  ForEachGroup(rbm, rows.rows(), execution, [&](RowPass& pass, size_t first, size_t count) {
    for (size_t r = first; r < first + count; ++r) {
      pass.Take(rows, r);
      energies[r] = rbm.visible().Energy(rows, r) - pass.LogNormalizer();
    }
  });
  return energies;
}

void Reconstruct(const ConvRbm& rbm, RowsView rows, MatrixView means, const Execution& execution) {
  ForEachGroup(rbm, rows.rows(), execution, [&](RowPass& pass, size_t first, size_t count) {
    Matrix fields(count, means.cols);
    for (size_t r = 0; r < count; ++r) {
      pass.Take(rows, first + r);
      pass.Pool({.means = &pass.hidden()});
      pass.Descend(fields.row(r));
    }
    rbm.visible().Activate(fields.view(), {.means = means}, first);
  });
}

void Unpool(const ConvRbm& rbm, RowsView pooled, MatrixView means, const Execution& execution) {
  const size_t sweeps = rbm.shape().pool_side == 1 ? 1 : 6;
  ForEachGroup(rbm, pooled.rows(), execution, [&](RowPass& pass, size_t first, size_t count) {
    const Matrix given = ToMatrix(pooled.Slice(first, count));
    Matrix fields(count, means.cols);
    // Blank rows make all units of a block equally likely.
    CopyRows(fields.view(), means.Slice(first, count));
    for (size_t sweep = 0; sweep < sweeps; ++sweep) {
      for (size_t r = 0; r < count; ++r) {
        pass.Take(means, first + r);
        pass.Pool({.means = &pass.hidden(), .given = given.row(r)});
        pass.Descend(fields.row(r));
      }
      rbm.visible().Activate(fields.view(), {.means = means}, first);
    }
  });
}

}  // namespace rbm
