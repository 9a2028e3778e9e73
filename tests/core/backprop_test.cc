#include "core/train/backprop.h"

#include "core/evaluate/queries.h"
#include "core/kernels/weight_update.h"
#include "core/train/fine_tuning.h"
#include "tests/support/expect.h"
#include "tests/support/machines.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

constexpr size_t kRows = 7;

Layer MixedLayer() {
  Layer layer;
  layer.Append(UnitType::kBinary, 2);
  layer.Append(UnitType::kCategorical, 3);
  layer.Append(UnitType::kGaussian, 1);
  return layer;
}

Matrix OneHot(size_t labels) {
  Matrix rows(kRows, labels);
  for (size_t r = 0; r < kRows; ++r) rows(r, r % labels) = 1;
  return rows;
}

// Every weight and bias, against central differences.
void ExpectTrueGradients(std::vector<Rbm> layers, bool sums_out, const Matrix& inputs,
                         const Matrix& targets, const Dropout& dropout) {
  std::vector<Gradient> gradients;
  gradients.reserve(layers.size());
  std::vector<Gradient*> pointers;
  pointers.reserve(layers.size());
  for (const Rbm& layer : layers)
    pointers.push_back(&gradients.emplace_back(layer.visible.size(), layer.hidden.size()));
  ForwardPass(StackOf(layers), sums_out, inputs, dropout).Backpropagate(targets.view(), pointers);

  constexpr float kStep = 0.01F;
  const auto slope = [&](Rbm& layer, float& parameter) {
    const float value = parameter;
    double difference = 0;
    for (const float step : {kStep, -kStep, 0.0F}) {
      parameter = value + step;
      layer.transposed = Transposed(layer.weights);
      difference += step / kStep *
                    Mean(ForwardPass(StackOf(layers), sums_out, inputs, dropout)
                             .LogProbabilities(targets.view()))
                        .value;
    }
    return difference / (2 * kStep);
  };
  for (size_t l = 0; l < layers.size(); ++l) {
    Rbm& layer = layers[l];
    double largest = 0;
    for (size_t j = 0; j < layer.hidden.size(); ++j) {
      EXPECT_NEAR(gradients[l].hidden[j], slope(layer, layer.hidden.bias[j]), 3e-4)
          << l << " " << j;
      for (size_t i = 0; i < layer.visible.size(); ++i) {
        EXPECT_NEAR(gradients[l].weights(i, j), slope(layer, layer.weights(i, j)), 3e-4)
            << l << " " << i << " " << j;
        largest = std::max<double>(largest, std::abs(gradients[l].weights(i, j)));
      }
    }
    EXPECT_GT(largest, 3e-3) << "layer " << l << " is hardly tested";
  }
}

// With a layer of labels that has learned something.
Model Classifier(ModelKind kind, const std::vector<size_t>& hidden) {
  Model model = RandomModel(kind, UniformLayer(UnitType::kBinary, 4), hidden, 1.2);
  model.labels = {"a", "b", "c"};
  model.network = UntrainedClassifier(model, 1);
  const Rbm random = RandomRbm(UniformLayer(UnitType::kBinary, hidden.back()),
                               model.network.back().hidden, 1.2, 9);
  model.network.back() = FeedForward(random.weights, random.hidden);
  return model;
}

TEST(Backprop, OfAnAutoencoderOverEveryTypeOfColumnWithHoles) {
  const Rbm lower = RandomRbm(MixedLayer(), UniformLayer(UnitType::kBinary, 4), 1);
  const Rbm upper = RandomRbm(lower.hidden, UniformLayer(UnitType::kGaussian, 2), 1, 2);
  Matrix rows = RandomFloats(kRows, 6);
  CopyRows(OneHot(3).view(), rows.view().Columns(2, 3));
  Matrix targets = rows;
  targets(0, 0) = targets(1, 5) = targets(2, 2) = targets(2, 3) = targets(2, 4) = NAN;
  ExpectTrueGradients(Unroll({&lower, &upper}), false, rows, targets, {});
}

TEST(Backprop, OfADeepClassifierWithAndWithoutDropout) {
  for (const Dropout& dropout : {Dropout{}, Dropout{0.2F, 0.3F, RandomKey(1)}})
    ExpectTrueGradients(Classifier(ModelKind::kDbn, {5, 4}).network, false, RandomFloats(kRows, 4),
                        OneHot(3), dropout);
}

TEST(Backprop, OfAClassificationRbm) {
  ExpectTrueGradients(Classifier(ModelKind::kRbm, {5}).network, true, RandomFloats(kRows, 4),
                      OneHot(3), {});
}

TEST(ClassificationRbm, GivesTheConditionalOfTheRbmOverRowsAndLabels) {
  const Model model = Classifier(ModelKind::kRbm, {5});
  Layer visible = model.rbm.visible;
  visible.Extend(model.network[1].hidden);
  Matrix weights(7, 5);
  CopyRows(model.network[0].weights.view(), weights.view());
  CopyRows(model.network[1].transposed.view(), weights.view().Slice(4, 3));
  const Enumeration truth(Model{Rbm(weights, visible, model.network[0].hidden)});
  const Matrix rows = ToMatrix(AllStates(4).view());
  Matrix chances(rows.rows(), 3);
  Classify(model, rows.view(), chances.view());
  for (size_t r = 0; r < rows.rows(); ++r) {
    for (size_t label = 0; label < 3; ++label)
      EXPECT_NEAR(chances(r, label), truth.Means(rows.row(r))[4 + label], 1e-5);
  }
}

TEST(Autoencoder, UnrolledItReconstructsAsItsRbmDid) {
  const Model model{RandomRbm(MixedLayer(), UniformLayer(UnitType::kBinary, 4), 1)};
  const Matrix rows = RandomFloats(kRows, 6);
  Matrix expected(kRows, 6);
  Reconstruct(model, rows.view(), expected.view());
  const std::vector<Rbm> network = Unroll(model.stack());
  EXPECT_LT(LargestDifference(ForwardPass(StackOf(network), false, rows).means(), expected.view()),
            1e-5);
}

}  // namespace
}  // namespace rbm::test
