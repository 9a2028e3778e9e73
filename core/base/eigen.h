#pragma once

// Eigen expressions over our own storage. Include this from source files only: it is slow to parse.

#include <Eigen/Core>
#include <span>
#include <vector>

#include "core/base/matrix.h"

namespace rbm {

using RowMajorMatrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

inline auto AsEigen(MatrixView view) {
  return Eigen::Map<RowMajorMatrix, Eigen::Unaligned, Eigen::OuterStride<>>(
      view.data, view.rows, view.cols, Eigen::OuterStride<>(view.stride));
}

inline auto AsEigen(ConstMatrixView view) {
  return Eigen::Map<const RowMajorMatrix, Eigen::Unaligned, Eigen::OuterStride<>>(
      view.data, view.rows, view.cols, Eigen::OuterStride<>(view.stride));
}

inline auto AsArray(std::span<float> values) {
  return Eigen::Map<Eigen::ArrayXf>(values.data(), values.size());
}

inline auto AsArray(std::span<const float> values) {
  return Eigen::Map<const Eigen::ArrayXf>(values.data(), values.size());
}

inline auto AsArray(std::vector<float>& values) { return AsArray(std::span(values)); }
inline auto AsArray(const std::vector<float>& values) { return AsArray(std::span(values)); }

}  // namespace rbm
