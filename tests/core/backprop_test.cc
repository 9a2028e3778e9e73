#include "core/train/optimizer/backprop.h"

#include "core/kernels/weight_update.h"
#include "core/kinds/autoencoder/autoencoder.h"
#include "core/model/queries.h"
#include "core/model/training.h"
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

std::vector<const Dense*> PointersTo(Network network) {
  std::vector<const Dense*> pointers;
  for (const Dense& layer : network) pointers.push_back(&layer);
  return pointers;
}

// Every weight and bias, against central differences.
void ExpectTrueGradients(std::vector<Dense> layers, bool sums_out, const Matrix& inputs,
                         const Matrix& targets, const Dropout& dropout) {
  std::vector<Gradient> gradients;
  gradients.reserve(layers.size());
  std::vector<Gradient*> pointers;
  pointers.reserve(layers.size());
  for (const Dense& layer : layers)
    pointers.push_back(&gradients.emplace_back(layer.inputs(), layer.output.size()));
  ForwardPass(PointersTo(layers), sums_out, inputs, dropout)
      .Backpropagate(targets.view(), pointers);

  constexpr float kStep = 0.01F;
  const auto slope = [&](Dense& layer, float& parameter) {
    const float value = parameter;
    double difference = 0;
    for (const float step : {kStep, -kStep, 0.0F}) {
      parameter = value + step;
      layer.transposed = Transposed(layer.weights);
      difference += step / kStep *
                    Mean(ForwardPass(PointersTo(layers), sums_out, inputs, dropout)
                             .LogProbabilities(targets.view()))
                        .value;
    }
    return difference / (2 * kStep);
  };
  for (size_t l = 0; l < layers.size(); ++l) {
    Dense& layer = layers[l];
    double largest = 0;
    for (size_t j = 0; j < layer.output.size(); ++j) {
      EXPECT_NEAR(gradients[l].hidden[j], slope(layer, layer.output.bias[j]), 3e-4)
          << l << " " << j;
      for (size_t i = 0; i < layer.inputs(); ++i) {
        EXPECT_NEAR(gradients[l].weights(i, j), slope(layer, layer.weights(i, j)), 3e-4)
            << l << " " << i << " " << j;
        largest = std::max<double>(largest, std::abs(gradients[l].weights(i, j)));
      }
    }
    EXPECT_GT(largest, 3e-3) << "layer " << l << " is hardly tested";
  }
}

// With a layer of labels that has learned something.
Model WithClassifier(std::string_view kind, const std::vector<size_t>& hidden) {
  Model model = RandomModel(kind, UniformLayer(UnitType::kBinary, 4), hidden, 1.2);
  model.classifier = UntrainedClassifier(*model.machine, {"a", "b", "c"}, 1);
  const Rbm random = RandomRbm(UniformLayer(UnitType::kBinary, hidden.back()),
                               model.classifier.network.back().output, 1.2, 9);
  model.classifier.network.back() = Dense(random.weights, random.hidden);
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
    ExpectTrueGradients(WithClassifier("dbn", {5, 4}).classifier.network, false,
                        RandomFloats(kRows, 4), OneHot(3), dropout);
}

TEST(Backprop, OfAClassificationRbm) {
  ExpectTrueGradients(WithClassifier("rbm", {5}).classifier.network, true, RandomFloats(kRows, 4),
                      OneHot(3), {});
}

TEST(ClassificationRbm, GivesTheConditionalOfTheRbmOverRowsAndLabels) {
  const Model model = WithClassifier("rbm", {5});
  Layer visible = RbmOf(model).visible;
  visible.Extend(model.classifier.network[1].output);
  Matrix weights(7, 5);
  CopyRows(model.classifier.network[0].weights.view(), weights.view());
  CopyRows(model.classifier.network[1].transposed.view(), weights.view().Slice(4, 3));
  const Enumeration truth(ModelOf(Rbm(weights, visible, model.classifier.network[0].output)));
  const Matrix rows = ToMatrix(AllStates(4).view());
  const Matrix chances = Classify(model, rows.view());
  for (size_t r = 0; r < rows.rows(); ++r) {
    for (size_t label = 0; label < 3; ++label)
      EXPECT_NEAR(chances(r, label), truth.Means(rows.row(r))[4 + label], 1e-5);
  }
}

TEST(Autoencoder, UnrolledItReconstructsAsItsRbmDid) {
  const Model model = ModelOf(RandomRbm(MixedLayer(), UniformLayer(UnitType::kBinary, 4), 1));
  const Matrix rows = RandomFloats(kRows, 6);
  Matrix expected(kRows, 6);
  model.machine->Reconstruct(rows.view(), expected.view(), {});
  const Rbm rbm = RbmOf(model);
  const std::vector<Dense> network = Unroll({&rbm});
  EXPECT_LT(
      LargestDifference(ForwardPass(PointersTo(network), false, rows).means(), expected.view()),
      1e-5);
}

}  // namespace
}  // namespace rbm::test
