#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "core/base/error.h"
#include "core/base/rows.h"

namespace rbm::test {

inline testing::AssertionResult FailsWith(ErrorKind kind, std::string_view part,
                                          const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == kind &&
        std::string_view(error.what()).find(part) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "kind " << static_cast<int>(error.kind()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

// Infinite if the shapes differ or a cell is NaN.
inline double LargestDifference(RowsView a, RowsView b) {
  if (a.rows() != b.rows() || a.cols() != b.cols()) return INFINITY;
  double largest = 0;
  for (size_t r = 0; r < a.rows(); ++r) {
    for (size_t c = 0; c < a.cols(); ++c) {
      const double difference = std::abs(a.At(r, c) - b.At(r, c));
      largest = std::isnan(difference) ? INFINITY : std::max(largest, difference);
    }
  }
  return largest;
}

inline Matrix MatrixOf(std::initializer_list<std::initializer_list<float>> rows) {
  Matrix matrix(rows.size(), rows.begin()->size());
  size_t r = 0;
  for (const auto& row : rows) std::ranges::copy(row, matrix.row(r++).begin());
  return matrix;
}

}  // namespace rbm::test

#define EXPECT_FAILS(kind, part, ...) \
  EXPECT_TRUE(::rbm::test::FailsWith(::rbm::ErrorKind::kind, part, [&] { __VA_ARGS__; }))
#define EXPECT_REJECTED(part, ...) EXPECT_FAILS(kInvalidArgument, part, __VA_ARGS__)
