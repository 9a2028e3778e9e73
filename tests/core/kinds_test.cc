// The kinds of model that are distributions, against enumeration.

#include "core/evaluate/likelihood.h"
#include "core/evaluate/log_sum.h"
#include "core/evaluate/queries.h"
#include "core/io/model_file.h"
#include "core/model/mean_field.h"
#include "core/sample/sampling.h"
#include "core/train/trainer.h"
#include "tests/support/expect.h"
#include "tests/support/machines.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

Columns MixedColumns() {
  return {{{"a"}, {"b", ColumnType::kCategorical, {"x", "y", "z"}}, {"c"}}};
}

struct Shape {
  ModelKind kind;
  std::vector<size_t> hidden;
};

class Kinds : public testing::TestWithParam<Shape> {
 protected:
  Kinds() { model.columns = MixedColumns(); }

  // Draws average out over the repeats.
  double MeanLogProbability(std::span<const float> row) const {
    const ConstMatrixView repeated{row.data(), 200, row.size(), 0};
    return -Mean(FreeEnergies(model, repeated, RandomKey(1), 0)).value - truth.log_partition();
  }

  States Sample(size_t count, RowsView start = {}) const {
    States states = model.visible().MakeStates(count);
    ModelSampler(model, 30, 0, RandomKey(1)).Sample(0, start, states.view(), {});
    return states;
  }

  Model model = RandomModel(GetParam().kind, LayerOf(MixedColumns(), 0), GetParam().hidden, 0.9);
  Enumeration truth{model};
};

INSTANTIATE_TEST_SUITE_P(
    , Kinds,
    testing::Values(Shape{ModelKind::kDbn, {3, 2}}, Shape{ModelKind::kDbn, {3, 3, 2}},
                    Shape{ModelKind::kDbm, {3, 2}}, Shape{ModelKind::kDbm, {3, 2, 2, 2}},
                    Shape{ModelKind::kBm, {0}}, Shape{ModelKind::kBm, {4}},
                    Shape{ModelKind::kBm, {13}}),
    [](const auto& shape) { return fmt::format("{}{}", NameOf(shape.param.kind), shape.index); });

TEST_P(Kinds, LogZIsExactAndAisCoversIt) {
  ASSERT_TRUE(CanEnumerate(model));
  EXPECT_NEAR(EnumeratePartition(model).value, truth.log_partition(), 1e-4);
  const LogPartition estimate = EstimatePartition(model, Sample(64).view(), {}, RandomKey(1));
  EXPECT_NEAR(estimate.value, truth.log_partition(), 0.05);
  EXPECT_LE(estimate.low, truth.log_partition());
  EXPECT_GE(estimate.high, truth.log_partition());
}

TEST_P(Kinds, LikelihoodsAreExactOrCloseLowerBounds) {
  Matrix rows = truth.visible_states();
  // Some have holes.
  rows(0, 0) = rows(1, 4) = NAN;
  std::ranges::fill(rows.row(2).subspan(1, 3), NAN);
  const double noise = GivesBounds(model) && model.kind != ModelKind::kDbm ? 0.05 : 1e-4;
  double mean_gap = 0;
  for (size_t r = 0; r < rows.rows(); ++r) {
    const double gap = truth.LogProbability(rows.row(r)) - MeanLogProbability(rows.row(r));
    EXPECT_GT(gap, -noise) << "row " << r;
    mean_gap += gap / rows.rows();
  }
  EXPECT_LT(mean_gap, GivesBounds(model) ? 0.35 : 1e-4);
}

TEST_P(Kinds, SamplesFollowTheDistribution) {
  constexpr size_t kRows = 8000;
  EXPECT_LT(truth.LargestMisfit(Sample(kRows).view()), 0.02);
  EXPECT_LT(truth.LargestMisfit(
                Sample(kRows, SpreadRows(truth.visible_states().view().Slice(0, 1), kRows).view())
                    .view()),
            0.02);
}

// Two patterns that differ in every column, with a few rows between them. Independent units are far
// from it, and every kind can come close.
class Teacher {
 public:
  Teacher() {
    for (size_t s = 0; s < states_.rows(); ++s) {
      const std::span<const float> state = states_.row(s);
      const auto chance = [&](float a, size_t category, float c) {
        return (state[0] == a ? 0.95 : 0.05) * (state[1 + category] == 1 ? 0.9 : 0.05) *
               (state[4] == c ? 0.95 : 0.05);
      };
      chances_.push_back(0.6 * chance(0, 0, 1) + 0.4 * chance(1, 2, 0));
    }
  }

  States Draw(size_t count) const {
    States rows = layer_.MakeStates(count);
    for (size_t r = 0; r < count; ++r) {
      CopyRows(states_.view().Slice(Pick(chances_, RandomKey(r).Uniform()), 1),
               rows.view().Slice(r, 1));
    }
    return rows;
  }

  double DivergenceOf(const Model& model) const {
    const Enumeration truth(model);
    double divergence = 0;
    for (size_t s = 0; s < states_.rows(); ++s)
      divergence += chances_[s] * (std::log(chances_[s]) - truth.LogProbability(states_.row(s)));
    return divergence;
  }

  const Layer& layer() const { return layer_; }

 private:
  Layer layer_ = LayerOf(MixedColumns(), 0);
  Matrix states_ = Enumeration(RandomModel(ModelKind::kBm, layer_, {0}, 1)).visible_states();
  std::vector<double> chances_;
};

Model Learn(const RowSet& rows, const Shape& shape, const Model* start = nullptr) {
  return Train({.train = rows,
                .start = start,
                .options = {.epochs = 60,
                            .valid_fraction = 0.0F,
                            .learning_rate = 0.03F,
                            .kind = shape.kind,
                            .hidden_layers = shape.hidden}},
               [](const TrainingProgress&) {})
      .model;
}

TEST_P(Kinds, LearnsWhatIndependentUnitsCannot) {
  const Teacher teacher;
  const States drawn = teacher.Draw(3000);
  const RowSet rows(drawn.view(), teacher.layer());
  const Layer independent = LayerWithMeans(teacher.layer(), rows.Means());
  ASSERT_GT(teacher.DivergenceOf({Rbm(Matrix(independent.size(), 1), independent,
                                      UniformLayer(UnitType::kBinary, 1))}),
            0.5);
  EXPECT_LT(teacher.DivergenceOf(Learn(rows, GetParam())), 0.03);
}

// Going on from a model skips the pretraining, so all of the gain is that of joint training.
TEST(Dbm, JointTrainingImprovesIt) {
  const Teacher teacher;
  const States drawn = teacher.Draw(3000);
  const Shape shape{ModelKind::kDbm, {3, 2}};
  const Model start = RandomModel(shape.kind, teacher.layer(), shape.hidden, 0.3);
  const Model learned = Learn(RowSet(drawn.view(), teacher.layer()), shape, &start);
  EXPECT_GT(teacher.DivergenceOf(start), 0.5);
  EXPECT_LT(teacher.DivergenceOf(learned), 0.03);
}

TEST_P(Kinds, TheMeanFieldBoundIsCloseBelowLogZ) {
  const double bound = BoundPartition(model, truth.visible_states().view()).value;
  EXPECT_LE(bound, truth.log_partition() + 1e-4);
  EXPECT_GT(bound, truth.log_partition() - (GetParam().hidden[0] < 10 ? 1 : 3));
}

TEST_P(Kinds, SurvivesItsFile) { EXPECT_EQ(ParseModel(SerializeModel(model, "")).model, model); }

TEST_P(Kinds, HolesAreFilledByTheirExpectations) {
  // A DBN asks its lowest RBM.
  const Enumeration asked = model.kind == ModelKind::kDbn ? Enumeration(Model{model.rbm}) : truth;
  const Matrix row = MatrixOf({{1, NAN, NAN, NAN, NAN}});
  Matrix filled(1, 5);
  Complete(model, row.view(), {.expectations = filled.view()});
  for (size_t u = 0; u < 5; ++u)
    EXPECT_NEAR(filled(0, u), asked.Means(row.row(0))[u], GivesBounds(model) ? 0.06 : 1e-4);
}

TEST(Dbm, MeanFieldIsAFixedPointAndExactWithoutUpperWeights) {
  Model model = RandomModel(ModelKind::kDbm, UniformLayer(UnitType::kBinary, 4), {3, 3, 2}, 0.9);
  const Matrix row = MatrixOf({{1, 0, 0, 1}});
  const MeanField field(model.stack(), model.TypicalMeans(), row.view(), {}, 50);
  const std::vector<float> none(3);
  for (size_t j = 0; j < 3; ++j) {
    const double input =
        Field(model.upper[0].weights, model.upper[0].hidden.bias, field.means(1), 0, j) +
        Field(model.upper[1].transposed, none, field.means(3), 0, j);
    EXPECT_NEAR(field.means(2).row(0)[j], Sigmoid(input), 1e-5);
  }
  for (Rbm& rbm : model.upper)
    rbm = Rbm(Matrix(rbm.visible.size(), rbm.hidden.size()), rbm.visible, rbm.hidden);
  const Enumeration truth(model);
  EXPECT_NEAR(-FreeEnergies(model, row.view(), std::nullopt, 0)[0] - truth.log_partition(),
              truth.LogProbability(row.row(0)), 1e-4);
}

TEST(Bm, FeaturesAndDecodingAreTheTrueConditionals) {
  const Model model = RandomModel(ModelKind::kBm, UniformLayer(UnitType::kBinary, 3), {2}, 1.2);
  const Enumeration truth(model);
  Matrix hidden(1, 2);
  Matrix visible(1, 3);
  InferHidden(model, 0, MatrixOf({{1, 0, 1}}).view(), {.means = hidden.view()});
  Decode(model, 0, MatrixOf({{0, 1}}).view(), visible.view());
  for (size_t j = 0; j < 2; ++j)
    EXPECT_NEAR(hidden(0, j), truth.Means(std::vector<float>{1, 0, 1})[3 + j], 1e-5);
  for (size_t i = 0; i < 3; ++i)
    EXPECT_NEAR(visible(0, i), truth.Means(std::vector<float>{NAN, NAN, NAN, 0, 1})[i], 1e-5);
}

TEST(Bm, AFileWithLopsidedOrSelfCouplingsIsRefused) {
  Model model = RandomModel(ModelKind::kBm, UniformLayer(UnitType::kBinary, 3), {0}, 1);
  model.bm.couplings(2, 2) = 1;
  EXPECT_REJECTED("diagonal", ParseModel(SerializeModel(model, "")));
  model.bm.couplings(0, 1) += 1;
  EXPECT_REJECTED("symmetric", ParseModel(SerializeModel(model, "")));
}

}  // namespace
}  // namespace rbm::test
