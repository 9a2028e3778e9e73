#pragma once

// The numbers behind the defaults of training, each with its reason. recipe.cc combines them. Work
// is counted in the units of StepCost(). A kind of model keeps what is particular to it in its
// folder.

#include <cstddef>

namespace rbm::tuning {

// The hidden layer. Beyond four units for each visible one, more gain little. The larger limit
// needs rows enough to fit, and few enough columns to afford.
inline constexpr size_t kHiddenPerVisible = 4;
inline constexpr size_t kMostHidden = 256;
inline constexpr size_t kMostHiddenOnManyRows = 512;
inline constexpr size_t kManyRows = 20'000;
inline constexpr size_t kWidestForMostHidden = 4096;
// The levels of a number count as so many visible units, here and for the rate.
inline constexpr size_t kWidthOfLevels = 4;
// Small enough that no unit starts saturated, and large enough that they differ.
inline constexpr double kInitialWeightSpread = 0.01;

// Validation takes one row in ten. Of a tiny table it would judge by chance, and of a large one a
// few thousand rows judge well enough.
inline constexpr size_t kRowsPerHeldOut = 10;
inline constexpr size_t kFewestRowsToSplit = 50;
inline constexpr size_t kMostHeldOut = 2000;
// Fewer labelled validation rows would stop a run by chance.
inline constexpr size_t kFewestLabelsToJudge = 5;

// A step. Smaller batches leave the kernels idle, and larger ones buy too few updates.
inline constexpr size_t kBatchSize = 100;
// On a large table, the noise of such batches limits the likelihood. There they grow to a share of
// the rows, the rate with their square root, and the least decay and the Gibbs steps shrink to
// match.
inline constexpr size_t kBatchesInLargeEpoch = 250;
inline constexpr size_t kLargestBatchSize = 1000;
inline constexpr double kStepsOfLargeBatches = 4;
inline constexpr double kFewestGibbsStepsOfLargeBatches = 2;
inline constexpr float kHighestRate = 0.022F;
inline constexpr size_t kTemperatures = 10;
// Clamped Gibbs steps that fill a batch's holes. They start at the units' means, so a few will do.
inline constexpr size_t kFillingSteps = 8;
// With RMSprop every weight moves by about the rate, and a hidden unit feels them all at once. So
// outside the usual widths the rate goes with one over the square root of the width, up to a limit.
inline constexpr float kRate = 0.007F;
inline constexpr float kLeastWidthAtUsualRate = 500;
inline constexpr float kWidthAtUsualRate = 1000;
inline constexpr float kMostRateForNarrowRows = 1.5F;
// RMSprop takes steps in proportion to gradients below this, so rare columns do not amplify noise.
inline constexpr float kEpsilon = 1e-3F;
// The weight of the newest term in RMSprop's mean squares, and in the means that centre gradients.
inline constexpr float kNewestShare = 0.01F;
// The result is a mean of the parameters over this last share of the steps, which averages out most
// of their sampling noise.
inline constexpr float kAveragedShare = 0.05F;
// Where units have more neighbours than one layer, each feels about twice as many weights.
inline constexpr float kJointRateFactor = 0.5F;
// The textbook values of plain SGD.
inline constexpr float kSgdRate = 0.05F;
inline constexpr float kSgdMomentum = 0.5F;
// A fixed prior on the weights gives a decay of 1 / rows, which is held between these.
inline constexpr float kLeastDecay = 1e-4F;
inline constexpr float kMostDecay = 2e-3F;
// The noise of the steps costs likelihood until the rate is nearly zero, so it falls to this share.
inline constexpr double kLastRate = 0.02;
// From pretrained weights, RMSprop's first steps would be large and blind. The rate rises over a
// tenth of the run, or these many updates.
inline constexpr size_t kLongestWarmUp = 200;
inline constexpr size_t kUpdatesPerWarmUp = 10;

// The length of a run. By default it may spend about a minute on two cores, and on a table with
// more than the usual cells more in proportion, up to three times as much.
inline constexpr double kWork = 3.5e12;
inline constexpr double kUsualCells = 1e7;
inline constexpr double kMostWorkForSize = 3;
// Work beyond so many updates or epochs gains more as Gibbs steps, and beyond 16 of those, nothing.
inline constexpr double kWantedUpdates = 25'000;
inline constexpr double kMostEpochs = 2000;
inline constexpr size_t kMostGibbsSteps = 16;
// A number has dozens of units, which makes a step dear. Its chains mix well, and its smooth
// weights are learned early.
inline constexpr double kMostEpochsWithLevels = 350;
inline constexpr size_t kMostGibbsStepsWithLevels = 4;
// Even the largest model gets so many, or it would not leave its start.
inline constexpr double kFewestUpdates = 1000;
// Besides its Gibbs steps, an update pays for the data's features and the gradient, by the row, and
// for the optimizer's pass over the weights, which costs as much as 100 rows.
inline constexpr double kRowOverheadInGibbsSteps = 1.25;
inline constexpr size_t kOptimizerCostInRows = 100;
// Trajectory tempering multiplies the Gibbs steps for its reservoir, and adds some for its swaps.
inline constexpr double kCostOfRenewals = 1.6;
inline constexpr double kCostOfSwaps = 2;

// Backpropagation. Its gradients are exact and can be tiny, so epsilon is small. A narrow network
// takes a rate up to five times as high.
inline constexpr float kNetworkRate = 0.002F;
inline constexpr float kMostRateForNarrowNetwork = 5;
inline constexpr float kNetworkEpsilon = 1e-5F;
// The decay is a prior divided by the rows. Beyond 500 labelled rows the prior itself falls, since
// dropout and the pretrained weights do better than a pull to zero.
inline constexpr float kReconstructionPrior = 0.4F;
inline constexpr float kRowsAtFullLabelPrior = 500;
// A number's levels have many weights to overfit with, and smoothing multiplies their gradients.
inline constexpr float kLabelPriorForLevels = 10;
// Dropout is a layer's units over 500, up to these: among few units, none can stand in for another.
inline constexpr float kUnitsPerDropout = 500;
inline constexpr float kMostInputDropout = 0.2F;
inline constexpr float kMostHiddenDropout = 0.4F;
// Each weight costs three dense products for each row, and the optimizer's step. A classification
// RBM also has a softplus and a sigmoid for each row and weight of its labels.
inline constexpr double kNetworkCostOfRow = 6;
inline constexpr double kNetworkCostOfStep = 200;
inline constexpr double kSummingCostOfRow = 300;
// Dense products do four times the work of Gibbs steps in the same time. Networks need more updates
// than RBMs, and stop early if they overfit.
inline constexpr double kNetworkWork = 4 * kWork;
inline constexpr double kNetworkEpochs = 500;
inline constexpr double kFewestNetworkUpdates = 4000;
inline constexpr double kMostNetworkUpdates = 50'000;

// Online updates. Small batches let a slow stream learn, and several Gibbs steps keep the chains up
// with it. The number of rows is not known, so the decay is that of 5,000.
inline constexpr size_t kOnlineBatchSize = 32;
inline constexpr size_t kOnlineGibbsSteps = 5;
inline constexpr float kOnlineDecay = 2e-4F;
// A stream may drift, so the mean of the parameters must not reach back for ever.
inline constexpr size_t kLongestOnlineMean = 2000;
// The rate falls with the square root of the rows seen, but never so far that learning ends.
inline constexpr double kOnlineRowsAtFullRate = 50'000;
inline constexpr double kLowestOnlineRate = 0.25;
// What a model knows of its earlier rows, their means and their clusters, counts as so many rows.
inline constexpr size_t kRememberedRows = 10'000;

// Scoring a run takes a small share of its work, but at least a twentieth of a second, so that even
// the shortest run has a curve.
inline constexpr double kScoringShare = 0.06;
inline constexpr double kLeastScoringWork = 4e9;
inline constexpr size_t kMostCurvePoints = 14;
// Small data overfits within a run's first hundredth, so point i of n stands at (i / n)^2.3 of the
// run, and the first within five epochs or 20 updates.
inline constexpr double kCurveSpacing = 2.3;
inline constexpr size_t kEpochsToFirstPoint = 5;
inline constexpr size_t kUpdatesToFirstPoint = 20;
// AIS: below 400 steps its error hides the differences between points, so there are fewer points.
inline constexpr size_t kScoringChains = 48;
inline constexpr size_t kFewestScoringSteps = 50;
inline constexpr size_t kTrustedScoringSteps = 400;
// In Gibbs steps of one chain: a row's free energy, and a step of annealing.
inline constexpr double kCostOfFreeEnergy = 0.5;
inline constexpr double kCostOfAnnealing = 1.33;
// The training score only shows trends, and the validation score decides. A row with holes costs a
// run of clamped annealing, so fewer of those are scored.
inline constexpr size_t kScoredTrainRows = 1000;
inline constexpr size_t kScoredValidRows = 10'000;
inline constexpr size_t kScoredRowsWithHoles = 400;
inline constexpr size_t kScoringStepsForHoles = 24;

// A fall by less than these shares of a score, beyond its uncertainty, is taken for noise.
inline constexpr double kNotableValidFall = 0.005;
inline constexpr double kNotableTrainFall = 0.01;
// Worse points in a row that end a run. A dip from poor mixing often passes, and overfitting does
// not.
inline constexpr size_t kPatienceWhenOverfitting = 2;
inline constexpr size_t kPatience = 4;
// Wrong weights of the modes are reported from a nat, and a ladder that swaps less is broken in
// two.
inline constexpr double kNotableModeError = 1;
inline constexpr float kStuckSwapRate = 0.02F;

// After a run, the weights of the modes are measured with a tenth of its work, and corrected. A
// correction adds the noise of its measurement, so it pays only against an error that is larger.
inline constexpr double kBalancingShare = 0.1;
inline constexpr size_t kMostBalancingRounds = 4;
inline constexpr double kLeastCostInNoises = 3;
// Rows whose holes must be drawn first are dearer to cluster.
inline constexpr size_t kClusteredRowsWithHoles = 2000;

// A run that stops with a fifth of its work left is tried again. After overfitting, the decay grows
// fivefold, and updates beyond four times those of the best point go to up to 8 Gibbs steps: with
// few, small data grows modes that the chains and the scores both miss.
inline constexpr double kLeastWorkToRetry = 0.2;
inline constexpr float kRetryDecayFactor = 5;
inline constexpr size_t kRetryUpdatesFactor = 4;
inline constexpr size_t kRetryGibbsSteps = 8;
// A retry that gained, and still was best in its first half, gets so much of a run for one more.
inline constexpr double kSpareWork = 0.6;
// The search for a hidden size tries 8 to 2048 units at a quarter of the effort. A gain below 0.2%
// of the likelihood is not worth twice the units.
inline constexpr size_t kFewestAutoUnits = 8;
inline constexpr size_t kAutoSizes = 9;
inline constexpr float kAutoEffort = 0.25F;
inline constexpr double kWorthwhileGain = 0.002;

// A run has collapsed if it loses this share of a likelihood, and at least so many nats. The quick
// estimates of a curve can be off by a few percent.
inline constexpr double kCollapseShare = 0.1;
inline constexpr double kLeastCollapse = 0.25;
// A model that gains a smaller share over independent columns is said to have learned little.
inline constexpr double kLeastLearning = 0.005;

}  // namespace rbm::tuning
