#pragma once

#include <functional>
#include <memory>

#include "core/kinds/conv/kernels.h"
#include "core/layers/layer.h"

namespace rbm {

// An RBM whose hidden units share filters, with probabilistic max-pooling (Lee, Grosse, Ranganath
// and Ng 2009). Each filter has a hidden unit at every place where it fits, and of those in one
// block at most one is on. A plain value: any number of threads may read one at once.
class ConvRbm {
 public:
  // The shape has been checked. `filters` is [tap, filter], and `bias` has one for each filter.
  ConvRbm(const ConvShape& shape, Layer visible, Matrix filters, std::vector<float> bias);

  // The same layer with other parameters.
  ConvRbm With(Layer visible, Matrix filters, std::vector<float> bias) const;

  const ConvShape& shape() const { return frame_->shape; }
  const Windows& windows() const { return frame_->windows; }
  // One binary unit for each block and filter. They have no parameters.
  const Layer& pooled() const { return frame_->pooled; }
  const Layer& visible() const { return visible_; }
  const Matrix& filters() const { return filters_; }
  const Matrix& stamps() const { return stamps_; }
  const std::vector<float>& bias() const { return bias_; }

 private:
  // What follows from the shape alone.
  struct Frame {
    ConvShape shape;
    Windows windows;
    Layer pooled;
  };
  ConvRbm(std::shared_ptr<const Frame> frame, Layer visible, Matrix filters,
          std::vector<float> bias);

  std::shared_ptr<const Frame> frame_;
  Layer visible_;
  Matrix filters_;
  Matrix stamps_;
  std::vector<float> bias_;
};

// Of one Gibbs step of one chain, in the units of StepCost().
size_t ConvStepCost(const ConvShape& shape);
// The memory of a RowPass.
size_t RowPassBytes(const ConvShape& shape);

// Takes one row at a time up to the hidden units and down again. Only one row's hidden units are
// ever held, since they far outnumber the visible ones. Borrows the RBM.
class RowPass {
 public:
  explicit RowPass(const ConvRbm& rbm);

  // Convolves a row that has no holes. The other methods are about the latest such row.
  void Take(RowsView rows, size_t row);
  std::span<const float> values() const { return values_; }

  void Pool(const Pooling& outputs) const {
    rbm::Pool(inputs_, rbm_.bias(), rbm_.windows(), outputs);
  }
  double LogNormalizer(float beta = 1) const;
  // Room for the means or the states of a Pooling.
  Matrix& hidden();
  // The visible units' fields, given what stands in hidden().
  void Descend(std::span<float> fields);

 private:
  const ConvRbm& rbm_;
  std::span<const float> values_;
  Matrix unpacked_;
  Matrix inputs_;
  Matrix hidden_;
  std::vector<float> fields_;
};

// Calls `visit(pass, first, count)` for groups of rows, on several threads.
void ForEachGroup(const ConvRbm& rbm, size_t rows, const Execution& execution,
                  const std::function<void(RowPass&, size_t, size_t)>& visit);

// The rows of these have no holes. The first fills the means of the pooled units, or their states.
void InferPooled(const ConvRbm& rbm, RowsView rows, const Outputs& outputs,
                 const Execution& execution);
std::vector<double> FreeEnergy(const ConvRbm& rbm, RowsView rows, const Execution& execution);
// The visible means, given the means of the rows' own hidden units.
void Reconstruct(const ConvRbm& rbm, RowsView rows, MatrixView means, const Execution& execution);

// The visible means, given the pooled units. Those do not say which unit of a block is on, so mean
// field settles that.
void Unpool(const ConvRbm& rbm, RowsView pooled, MatrixView means, const Execution& execution);

}  // namespace rbm
