#include "core/kinds/ratings/choices.h"

#include <Eigen/Eigenvalues>

#include "core/base/eigen.h"
#include "core/kernels/product.h"

namespace rbm {
namespace {

// A row is divided by this power of its person's count, and a column by that of its item's, so that
// neither the keenest people nor the best-known items take all the directions.
constexpr float kPersonDamping = 0.25F;
constexpr float kItemDamping = 0.15F;
constexpr size_t kSpareDirections = 16;

float PersonScale(const SparseView& histories, size_t person) {
  const size_t count = histories.offsets[person + 1] - histories.offsets[person];
  return std::pow(static_cast<float>(std::max<size_t>(count, 1)), -kPersonDamping);
}

// For each row of `entries`, the sum of the rows of `weights` that it lists.
void SumListed(SparseView entries, const Matrix& weights, MatrixView sums,
               const Execution& execution) {
  entries.values = {};
  MultiplyAndActivate(entries, weights, {}, {.fields = sums}, execution);
}

void ScaleRows(Matrix& matrix, std::span<const float> scales) {
  AsEigen(matrix.view()).array().colwise() *= AsArray(scales);
}

}  // namespace

void Choices::Prepare() {
  down = Matrix(units(), weights.rows());
  AsEigen(down.view()) =
      (AsEigen(weights.view()).array().colwise() / AsArray(scales).square()).transpose();
}

void Choices::Features(const SparseView& histories, MatrixView features,
                       const Execution& execution) const {
  SumListed(histories, weights, features, execution);
  for (size_t r = 0; r < features.rows; ++r)
    AsArray(features.row(r)) *= AsArray(strengths) * PersonScale(histories, r);
}

void Choices::Affinities(ConstMatrixView features, MatrixView affinities,
                         const Execution& execution) const {
  Matrix shrunk(features);
  for (size_t r = 0; r < shrunk.rows(); ++r) AsArray(shrunk.row(r)) *= AsArray(strengths);
  MultiplyAndActivate(RowsView(shrunk.view()), down, {}, {.fields = affinities}, execution);
}

ChoiceTrainer::ChoiceTrainer(size_t items, size_t units, RandomKey key)
    : units_(units), directions_(items, units + kSpareDirections), variances_(directions_.cols()) {
  for (size_t i = 0; i < items; ++i) {
    for (size_t k = 0; k < directions_.cols(); ++k)
      directions_(i, k) = static_cast<float>(key.With(i).With(k).Uniform() - 0.5);
  }
  // Columns of about unit length, as all later ones have.
  AsEigen(directions_.view()) *= std::sqrt(12.0F / items);
}

void ChoiceTrainer::Use(const SparseView& histories) {
  by_person_ = histories;
  by_item_ = {};
  by_item_ = Transposed(histories);
  by_item_.values = {};
  scales_.resize(by_item_.rows());
  for (size_t i = 0; i < scales_.size(); ++i)
    scales_[i] = std::pow(1.0F + (by_item_.offsets[i + 1] - by_item_.offsets[i]), -kItemDamping);
}

void ChoiceTrainer::Pass(const Execution& execution) {
  const size_t width = directions_.cols();
  Matrix of_people(by_person_.rows(), width);
  ScaleRows(directions_, scales_);
  SumListed(by_person_, directions_, of_people.view(), execution);
  for (size_t r = 0; r < of_people.rows(); ++r)
    AsArray(of_people.row(r)) *= std::pow(PersonScale(by_person_, r), 2.0F);
  execution.ThrowIfCancelled();
  SumListed(by_item_.view(), of_people, directions_.view(), execution);
  ScaleRows(directions_, scales_);

  // The directions have each grown by their variance, and are made orthonormal again.
  Eigen::MatrixXd products = Eigen::MatrixXd::Zero(width, width);
  ForEachBlock(directions_.rows(), RowsPerBlock(width), [&](size_t first, size_t count) {
    const Eigen::MatrixXd block = AsEigen(directions_.view().Slice(first, count)).cast<double>();
    products.selfadjointView<Eigen::Lower>().rankUpdate(block.transpose());
  });
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(products);
  Matrix rotation(width, width);
  for (size_t k = 0; k < width; ++k) {
    const auto rising = static_cast<Eigen::Index>(width - 1 - k);
    const double square = solver.eigenvalues()[rising];
    // Below this, a direction is only the rounding of the others.
    constexpr double kFaintest = 1e-10;
    variances_[k] = square > kFaintest * solver.eigenvalues().maxCoeff() ? std::sqrt(square) : 0;
    if (variances_[k] == 0) continue;
    AsEigen(rotation.view()).col(k) =
        solver.eigenvectors().col(rising).cast<float>() / variances_[k];
  }
  const Matrix grown = directions_;
  MultiplyAndActivate(RowsView(grown.view()), rotation, {}, {.fields = directions_.view()},
                      execution);
}

// What the units leave out counts as noise, which has the next direction's variance.
std::vector<float> ChoiceTrainer::Strengths(size_t halved_rank) const {
  const size_t found = variances_.size() - std::ranges::count(variances_, 0.0F);
  const float penalty = variances_[std::min(halved_rank, found / 2)];
  std::vector<float> strengths(units_);
  for (size_t k = 0; k < std::min(units_, found); ++k)
    strengths[k] = std::sqrt((variances_[k] - variances_[units_]) / (variances_[k] + penalty));
  return strengths;
}

Choices ChoiceTrainer::Result(size_t halved_rank) const {
  Choices choices{
      Matrix(directions_.view().Columns(0, units_)), Strengths(halved_rank), scales_, {}};
  ScaleRows(choices.weights, scales_);
  for (size_t i = 0; i < by_item_.rows(); ++i) {
    choices.shares.push_back(static_cast<float>(by_item_.offsets[i + 1] - by_item_.offsets[i]) /
                             by_person_.rows());
  }
  choices.Prepare();
  return choices;
}

}  // namespace rbm
