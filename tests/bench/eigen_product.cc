#include "tests/bench/eigen_product.h"

#include <Eigen/Core>

namespace rbm {

// The build names this function, and renames Eigen's namespace, for each level.
void RBM_EIGEN_PRODUCT(const DenseOperands& operands) {
  using Dense = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Stride = Eigen::OuterStride<>;
  const Eigen::Map<const Dense, Eigen::Unaligned, Stride> left(
      operands.left, operands.rows, operands.inputs, Stride(operands.left_stride));
  const Eigen::Map<const Dense, Eigen::Unaligned, Stride> right(
      operands.right, operands.inputs, operands.outputs, Stride(operands.right_stride));
  Eigen::Map<Dense, Eigen::Unaligned, Stride> sums(operands.sums, operands.rows, operands.outputs,
                                                   Stride(operands.sums_stride));
  sums.noalias() += left * right;
}

}  // namespace rbm
