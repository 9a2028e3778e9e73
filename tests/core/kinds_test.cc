// The kinds of model that are distributions, against enumeration.

#include "core/base/log_sum.h"
#include "core/kinds/bm/bm_machine.h"
#include "core/kinds/dbm/dbm_machine.h"
#include "core/kinds/dbn/dbn_machine.h"
#include "core/model/training.h"
#include "tests/support/expect.h"
#include "tests/support/machines.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

Columns MixedColumns() {
  return {{{"a"}, {"b", ColumnType::kCategorical, {"x", "y", "z"}}, {"c"}}};
}

struct Shape {
  std::string kind;
  std::vector<size_t> hidden;
};

class Kinds : public testing::TestWithParam<Shape> {
 protected:
  Kinds() { model.columns = MixedColumns(); }

  // Draws average out over the repeats.
  double MeanLogProbability(std::span<const float> row) const {
    const ConstMatrixView repeated{row.data(), 200, row.size(), 0};
    return -Mean(density.FreeEnergies(repeated, RandomKey(1), 0, {})).value - truth.log_partition();
  }

  States Sample(size_t count, RowsView start = {}) const {
    States states = model.visible().MakeStates(count);
    SamplerOf(model, 30, 0, RandomKey(1))->Sample(0, start, states.view(), {});
    return states;
  }

  Model model = RandomModel(GetParam().kind, LayerOf(MixedColumns(), 0), GetParam().hidden, 0.9);
  Enumeration truth{model};
  const Density& density = *model.machine->density();
};

INSTANTIATE_TEST_SUITE_P(, Kinds,
                         testing::Values(Shape{"dbn", {3, 2}}, Shape{"dbn", {3, 3, 2}},
                                         Shape{"dbm", {3, 2}}, Shape{"dbm", {3, 2, 2, 2}},
                                         Shape{"bm", {0}}, Shape{"bm", {4}}, Shape{"bm", {13}}),
                         [](const auto& shape) {
                           return fmt::format("{}{}", shape.param.kind, shape.index);
                         });

TEST_P(Kinds, LogZIsExactAndAisCoversIt) {
  ASSERT_TRUE(density.CanEnumerate());
  EXPECT_NEAR(density.ExactLogPartition({}), truth.log_partition(), 1e-4);
  const LogPartition estimate = density.Anneal(Sample(64).view(), {}, RandomKey(1), {});
  EXPECT_NEAR(estimate.value, truth.log_partition(), 0.05);
  EXPECT_LE(estimate.low, truth.log_partition());
  EXPECT_GE(estimate.high, truth.log_partition());
}

TEST_P(Kinds, ABlockMayBeEmptyAndPartlyKnown) {
  const Layer layer = LayerOf({.blocks = {{1, 3, true}}, .slip_chance = 0.01F}, 4);
  const Model blocked = RandomModel(GetParam().kind, layer, GetParam().hidden, 0.7);
  const Enumeration exact(blocked);
  States states = layer.MakeStates(6000);
  SamplerOf(blocked, 30, 0, RandomKey(1))->Sample(0, {}, states.view(), {});
  EXPECT_LT(exact.LargestMisfit(states.view()), 0.025);

  const Matrix row = MatrixOf({{1, NAN, 0, NAN}});
  const Density& own = *blocked.machine->density();
  const double found =
      -Mean(own.FreeEnergies(SpreadRows(row.view(), 200).view(), RandomKey(1), 0, {})).value -
      exact.log_partition();
  EXPECT_LT(found, exact.LogProbability(row.row(0)) + 0.05);
  EXPECT_GT(found, exact.LogProbability(row.row(0)) - (own.gives_bounds() ? 0.8 : 1e-4));
}

TEST_P(Kinds, LikelihoodsAreExactOrCloseLowerBounds) {
  Matrix rows = truth.visible_states();
  // Some have holes.
  rows(0, 0) = rows(1, 4) = NAN;
  std::ranges::fill(rows.row(2).subspan(1, 3), NAN);
  const double noise = density.gives_bounds() && GetParam().kind != "dbm" ? 0.05 : 1e-4;
  double mean_gap = 0;
  for (size_t r = 0; r < rows.rows(); ++r) {
    const double gap = truth.LogProbability(rows.row(r)) - MeanLogProbability(rows.row(r));
    EXPECT_GT(gap, -noise) << "row " << r;
    mean_gap += gap / rows.rows();
  }
  EXPECT_LT(mean_gap, density.gives_bounds() ? 0.35 : 1e-4);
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
  Matrix states_ = Enumeration(RandomModel("bm", layer_, {0}, 1)).visible_states();
  std::vector<double> chances_;
};

Model Learn(const RowSet& rows, const Shape& shape, const Model* start = nullptr) {
  return Train({.train = rows,
                .start = start,
                .options = {.kind = shape.kind,
                            .hidden_layers = shape.hidden,
                            .epochs = 60,
                            .valid_fraction = 0.0F,
                            .learning_rate = 0.03F}})
      .model;
}

TEST_P(Kinds, LearnsWhatIndependentUnitsCannot) {
  const Teacher teacher;
  const States drawn = teacher.Draw(3000);
  const RowSet rows(drawn.view(), teacher.layer());
  const Layer independent = LayerWithMeans(teacher.layer(), rows.Means());
  ASSERT_GT(teacher.DivergenceOf(ModelOf(Rbm(Matrix(independent.size(), 1), independent,
                                             UniformLayer(UnitType::kBinary, 1)))),
            0.5);
  EXPECT_LT(teacher.DivergenceOf(Learn(rows, GetParam())), 0.03);
}

// Going on from a model skips the pretraining, so all of the gain is that of joint training.
TEST(Dbm, JointTrainingImprovesIt) {
  const Teacher teacher;
  const States drawn = teacher.Draw(3000);
  const Shape shape{"dbm", {3, 2}};
  const Model start = RandomModel(shape.kind, teacher.layer(), shape.hidden, 0.3);
  const Model learned = Learn(RowSet(drawn.view(), teacher.layer()), shape, &start);
  EXPECT_GT(teacher.DivergenceOf(start), 0.5);
  EXPECT_LT(teacher.DivergenceOf(learned), 0.03);
}

TEST_P(Kinds, TheMeanFieldBoundIsCloseBelowLogZ) {
  const double bound = density.Bound(truth.visible_states().view(), {}).value;
  EXPECT_LE(bound, truth.log_partition() + 1e-4);
  EXPECT_GT(bound, truth.log_partition() - (GetParam().hidden[0] < 10 ? 1 : 3));
}

TEST_P(Kinds, SurvivesItsFile) { EXPECT_EQ(ParseModel(SerializeModel(model, "")).model, model); }

TEST_P(Kinds, HolesAreFilledByTheirExpectations) {
  const auto* dbn = dynamic_cast<const DbnMachine*>(model.machine.get());
  // A DBN asks its lowest RBM.
  const Enumeration asked = dbn != nullptr ? Enumeration(ModelOf(dbn->layers().rbms[0])) : truth;
  const Matrix row = MatrixOf({{1, NAN, NAN, NAN, NAN}});
  Matrix filled(1, 5);
  model.machine->Complete(row.view(), {.expectations = filled.view()}, {});
  for (size_t u = 0; u < 5; ++u)
    EXPECT_NEAR(filled(0, u), asked.Means(row.row(0))[u], density.gives_bounds() ? 0.06 : 1e-4);
}

TEST(Dbm, MeanFieldIsAFixedPointAndExactWithoutUpperWeights) {
  const Model random = RandomModel("dbm", UniformLayer(UnitType::kBinary, 4), {3, 3, 2}, 0.9);
  TrainedStack layers = dynamic_cast<const DbmMachine&>(*random.machine).layers();
  const Matrix row = MatrixOf({{1, 0, 0, 1}});
  const MeanField field(layers.stack(), layers.means, row.view(), {}, 50);
  const std::vector<float> none(3);
  for (size_t j = 0; j < 3; ++j) {
    const double input =
        Field(layers.rbms[1].weights, layers.rbms[1].hidden.bias, field.means(1), 0, j) +
        Field(layers.rbms[2].transposed, none, field.means(3), 0, j);
    EXPECT_NEAR(field.means(2).row(0)[j], Sigmoid(input), 1e-5);
  }
  for (Rbm& rbm : std::span(layers.rbms).subspan(1))
    rbm = Rbm(Matrix(rbm.visible.size(), rbm.hidden.size()), rbm.visible, rbm.hidden);
  const Model model{std::make_shared<DbmMachine>(layers)};
  const Enumeration truth(model);
  EXPECT_NEAR(-model.machine->density()->FreeEnergies(row.view(), std::nullopt, 0, {})[0] -
                  truth.log_partition(),
              truth.LogProbability(row.row(0)), 1e-4);
}

TEST(Bm, FeaturesAndDecodingAreTheTrueConditionals) {
  const Model model = RandomModel("bm", UniformLayer(UnitType::kBinary, 3), {2}, 1.2);
  const Enumeration truth(model);
  Matrix hidden(1, 2);
  Matrix visible(1, 3);
  model.machine->Features(1, MatrixOf({{1, 0, 1}}).view(), {.means = hidden.view()}, {});
  model.machine->Decode(1, MatrixOf({{0, 1}}).view(), visible.view(), {});
  for (size_t j = 0; j < 2; ++j)
    EXPECT_NEAR(hidden(0, j), truth.Means(std::vector<float>{1, 0, 1})[3 + j], 1e-5);
  for (size_t i = 0; i < 3; ++i)
    EXPECT_NEAR(visible(0, i), truth.Means(std::vector<float>{NAN, NAN, NAN, 0, 1})[i], 1e-5);
}

TEST(Bm, AFileWithLopsidedOrSelfCouplingsIsRefused) {
  const Model model = RandomModel("bm", UniformLayer(UnitType::kBinary, 3), {0}, 1);
  Bm bm = dynamic_cast<const BmMachine&>(*model.machine).bm();
  const auto file = [&] {
    return SerializeModel({std::make_shared<BmMachine>(bm, std::vector<float>())}, "");
  };
  bm.couplings(2, 2) = 1;
  EXPECT_REJECTED("diagonal", ParseModel(file()));
  bm.couplings(0, 1) += 1;
  EXPECT_REJECTED("symmetric", ParseModel(file()));
}

}  // namespace
}  // namespace rbm::test
