#include "core/kernels/dense_product.h"

#include "core/kernels/eigen_product.h"
#include "core/kernels/highway_config.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/dense_product.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

namespace rbm::HWY_NAMESPACE {

void AddEigenProduct(const DenseOperands& operands) {
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX3
  AddEigenProductAvx512(operands);
#elif HWY_ARCH_X86_64 && HWY_TARGET == HWY_AVX2
  AddEigenProductAvx2(operands);
#else
  AddEigenProductBaseline(operands);
#endif
}

}  // namespace rbm::HWY_NAMESPACE

#if HWY_ONCE
namespace rbm {

HWY_EXPORT(AddEigenProduct);

void AddDenseProduct(ConstMatrixView left, ConstMatrixView right, MatrixView sums) {
  const DenseOperands operands{left.rows,  left.cols,    right.cols, left.data,  left.stride,
                               right.data, right.stride, sums.data,  sums.stride};
  HWY_DYNAMIC_DISPATCH(AddEigenProduct)(operands);
}

}  // namespace rbm
#endif
