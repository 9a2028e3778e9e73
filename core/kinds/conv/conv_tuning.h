#pragma once

// The numbers behind the defaults of the convolutional RBM, each with its reason. Work is counted
// in the units of StepCost().

#include <cstddef>

namespace rbm::conv_tuning {

// How a layer is laid out, unless the options say otherwise. A filter spans at most a third of its
// input, but of a small one up to half, so that it has a few pixels.
struct Layout {
  size_t filters;
  size_t widest_filter;
  // The blocks grow until there are no more than so many along a side, within the limits.
  size_t blocks;
  size_t narrowest_pool;
  size_t widest_pool;
  // The mean of the pooled units.
  float sparsity;
};
inline constexpr size_t kFiltersAlongSide = 3;
inline constexpr size_t kSmallFilter = 4;

// Thin strokes differ wholly once they are a few pixels apart. So filters take in whole parts of a
// figure, and wide blocks forgive where they stand.
inline constexpr Layout kForStrokes{128, 9, 3, 2, 8, 0.15F};
// Broad areas hardly change under a small shift, so wide blocks would only lose detail.
inline constexpr Layout kForAreas{48, 5, 16, 2, 8, 0.1F};
// A motif has 6 to 15 letters, and is in few blocks of a sequence.
inline constexpr Layout kForSequences{32, 15, 8, 2, 32, 0.02F};
// A layer under another leaves it room, and passes on more than the strongest few responses.
inline constexpr Layout kUnderAnother{0, 5, 1, 2, 2, 0.15F};
// Pictures are of strokes if, a ninth of their side apart, pixels have less than this share of the
// covariance that they have at a third of that distance. It is 0.2 for handwriting, and from 0.7
// for clothes and photographs, also as bits.
inline constexpr double kMostCovarianceOfStrokes = 0.5;
inline constexpr size_t kDistancesAlongSide = 9;
// Large pictures get fewer filters, so that a row's hidden units stay within this.
inline constexpr size_t kMostHiddenUnits = 1 << 21;
inline constexpr size_t kFewestFilters = 16;

// At the start, a field varies by about half as much as one visible unit does.
inline constexpr double kInitialSpread = 0.5;
// A row has hundreds of places, so few rows give a good gradient.
inline constexpr size_t kBatchSize = 32;
// As in an RBM, the rate falls with the square root of a filter's weights beyond the usual number.
inline constexpr float kRate = 0.02F;
inline constexpr float kTapsAtUsualRate = 100;
// Sparse units have small gradients.
inline constexpr float kEpsilon = 1e-5F;
// A layer trains for about half a minute on two cores at most. Features gain nothing from more
// updates.
inline constexpr double kWork = 1e13;
inline constexpr double kMostUpdates = 12'000;
inline constexpr double kMostEpochs = 200;
inline constexpr double kFewestUpdates = 500;
// Besides its Gibbs steps, an update convolves the rows and the samples, and then again for the
// gradient.
inline constexpr double kOverheadInGibbsSteps = 3;
// Of standardized pixels. With less noise than half their deviation, chains would hardly move.
inline constexpr float kLowestPrecision = 0.01F;
inline constexpr float kHighestPrecision = 4;

// A batch is shared among threads in parts, each of which has sums as large as the filters.
inline constexpr size_t kMostPartsOfBatch = 16;
inline constexpr size_t kFewestRowsInPart = 8;

// The curve only shows how a run goes, so it has few points and takes about a tenth of the work.
inline constexpr size_t kCurvePoints = 8;
inline constexpr double kScoringShare = 0.15;
inline constexpr size_t kScoringChains = 16;
inline constexpr size_t kFewestScoringSteps = 25;
inline constexpr size_t kMostScoringSteps = 1000;
inline constexpr size_t kScoredRows = 1000;
inline constexpr size_t kScoredRowsWithHoles = 32;
// No sample of rows has more cells than this.
inline constexpr size_t kSampledCells = 1 << 22;

}  // namespace rbm::conv_tuning
