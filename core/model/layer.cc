#include "core/model/layer.h"

#include <cmath>

#include "core/base/eigen.h"
#include "core/kernels/activation.h"
#include "core/kernels/packing.h"

namespace rbm {

double Layer::Energy(RowsView values, size_t row) const {
  if (values.packed()) return -SumWhereSet(values.bits().row(row), bias);
  return -(AsArray(values.floats().row(row)).cast<double>() * AsArray(bias).cast<double>()).sum();
}

double Layer::LogNormalizer(std::span<const float> field, float beta) {
  return SoftplusSum(field, beta);
}

Layer LayerWithRates(std::span<const float> rates) {
  Layer layer;
  for (const float rate : rates) layer.bias.push_back(std::log(rate / (1 - rate)));
  return layer;
}

}  // namespace rbm
