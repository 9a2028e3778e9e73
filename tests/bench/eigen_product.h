#pragma once

// Eigen fixes its vector width when it is compiled, so eigen_product.cc is built once a level.
// Only plain pointers and sizes cross this boundary.

#include <cstddef>

namespace rbm {

struct DenseOperands {
  size_t rows;
  size_t inputs;
  size_t outputs;
  const float* left;
  size_t left_stride;
  const float* right;
  size_t right_stride;
  float* sums;
  size_t sums_stride;
};

// sums += left * right, all row-major.
void AddEigenProductBaseline(const DenseOperands& operands);
void AddEigenProductAvx2(const DenseOperands& operands);
void AddEigenProductAvx512(const DenseOperands& operands);

}  // namespace rbm
