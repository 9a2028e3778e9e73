// The convolutional RBM against a slow reference that shares none of its geometry.

#include <numeric>

#include "core/base/log_sum.h"
#include "core/evaluate/exact.h"
#include "core/kernels/instruction_set.h"
#include "core/kinds/conv/conv_machine.h"
#include "core/kinds/conv/conv_objective.h"
#include "core/model/training.h"
#include "tests/support/expect.h"
#include "tests/support/models.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

Layer UnitsOf(const ImageShape& input, UnitType type) {
  Layer layer;
  const size_t together = type == UnitType::kCategorical ? input.channels : input.size();
  while (layer.size() < input.size()) layer.Append(type, together);
  layer.shape = input;
  return layer;
}

ConvRbm RandomConv(const ConvShape& shape, UnitType type = UnitType::kBinary, double spread = 0.7) {
  size_t draws = 0;
  const auto draw = [&] { return static_cast<float>(spread * RandomKey(draws++).Normal()); };
  Layer visible = UnitsOf(shape.input, type);
  std::ranges::generate(visible.bias, draw);
  std::ranges::fill(visible.precision, 1.7F);
  Matrix filters(shape.filter().size(), shape.filters);
  for (size_t tap = 0; tap < filters.rows(); ++tap) std::ranges::generate(filters.row(tap), draw);
  std::vector<float> bias(shape.filters);
  std::ranges::generate(bias, [&] { return draw() - 1; });
  return {shape, visible, filters, bias};
}

// The same model as a list of hidden units, each with a weight for every visible one.
struct Unrolled {
  struct Unit {
    double bias;
    std::vector<double> weights;

    double Field(std::span<const float> row) const {
      return std::inner_product(weights.begin(), weights.end(), row.begin(), bias);
    }
  };

  explicit Unrolled(const ConvRbm& rbm) : visible(rbm.visible()) {
    const ConvShape& shape = rbm.shape();
    const ImageShape filter = shape.filter();
    const auto index = [](const ImageShape& of, size_t y, size_t x, size_t c) {
      return of.channels_first ? (c * of.height + y) * of.width + x
                               : (y * of.width + x) * of.channels + c;
    };
    const size_t across = CeilDiv(shape.input.width - filter.width + 1, shape.pool_side);
    blocks.resize(rbm.pooled().size());
    for (size_t y = 0; y + filter.height <= shape.input.height; ++y) {
      for (size_t x = 0; x + filter.width <= shape.input.width; ++x) {
        for (size_t k = 0; k < shape.filters; ++k) {
          Unit unit{rbm.bias()[k], std::vector<double>(visible.size())};
          for (size_t tap = 0; tap < filter.size(); ++tap) {
            const size_t c = tap % filter.channels;
            const size_t dx = tap / filter.channels % filter.width;
            const size_t dy = tap / filter.channels / filter.width;
            unit.weights[index(shape.input, y + dy, x + dx, c)] =
                rbm.filters()(index(filter, dy, dx, c), k);
          }
          const size_t block = y / shape.pool_side * across + x / shape.pool_side;
          blocks.at(block * shape.filters + k).push_back(std::move(unit));
        }
      }
    }
  }

  // Of each unit of a block, and last of the state in which none is on.
  static std::vector<double> Fields(const std::vector<Unit>& block, std::span<const float> row) {
    std::vector<double> fields(block.size() + 1);
    for (size_t u = 0; u < block.size(); ++u) fields[u] = block[u].Field(row);
    return fields;
  }

  double OwnEnergy(std::span<const float> row) const {
    double energy = 0;
    for (size_t u = 0; u < row.size(); ++u) {
      energy -= visible.bias[u] * double{row[u]};
      if (!visible.discrete()) energy += visible.precision[u] * double{row[u]} * row[u] / 2;
    }
    return energy;
  }

  double FreeEnergy(std::span<const float> row) const {
    double energy = OwnEnergy(row);
    for (const std::vector<Unit>& block : blocks) energy -= LogSumExp(Fields(block, row));
    return energy;
  }

  // Calls `visit(the unit that is on in each block, or null)` for every state of the hidden units.
  template <typename Visit>
  void ForEachHiddenState(Visit visit) const {
    size_t states = 1;
    for (const std::vector<Unit>& block : blocks) states *= block.size() + 1;
    std::vector<const Unit*> on(blocks.size());
    for (size_t state = 0; state < states; ++state) {
      for (size_t b = 0, rest = state; b < blocks.size(); rest /= blocks[b++].size() + 1) {
        const size_t unit = rest % (blocks[b].size() + 1);
        on[b] = unit < blocks[b].size() ? &blocks[b][unit] : nullptr;
      }
      visit(on);
    }
  }

  // The visible units are summed or integrated out, given each hidden state.
  double LogPartition() const {
    std::vector<double> weights;
    ForEachHiddenState([&](const std::vector<const Unit*>& on) {
      std::vector<float> field = visible.bias;
      double weight = 0;
      for (const Unit* unit : on) {
        if (unit == nullptr) continue;
        weight += unit->bias;
        for (size_t u = 0; u < field.size(); ++u) field[u] += static_cast<float>(unit->weights[u]);
      }
      weights.push_back(weight + visible.LogNormalizer(field));
    });
    return LogSumExp(weights);
  }

  Layer visible;
  // In the order of the features.
  std::vector<std::vector<Unit>> blocks;
};

class ConvKernels : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { UseInstructionSet(GetParam()); }
  void TearDown() override { UseInstructionSet(AvailableInstructionSets()[0]); }
};

INSTANTIATE_TEST_SUITE_P(On, ConvKernels, testing::ValuesIn(AvailableInstructionSets()),
                         [](const auto& set) { return set.param; });

TEST_P(ConvKernels, BothDirectionsMatchTheUnrolledModelAtOddSizes) {
  for (const ConvShape& shape : std::initializer_list<ConvShape>{{{5, 4}, 1, 2, 2},
                                                                 {{9, 11, 3}, 17, 3, 4},
                                                                 {{7, 6, 3, true}, 64, 4, 2},
                                                                 {{1, 40, 5}, 70, 7, 5},
                                                                 {{12, 1}, 3, 3, 1},
                                                                 {{20, 20}, 40, 3, 2}}) {
    SCOPED_TRACE(shape.input.Text());
    const ConvRbm rbm = RandomConv(shape, UnitType::kBinary, 0.4);
    const Unrolled slow(rbm);
    const Matrix rows = RandomFloats(3, shape.input.size());
    Matrix expected_features(rows.rows(), slow.blocks.size());
    Matrix expected_means(rows.rows(), rows.cols());
    const std::vector<double> energies = FreeEnergy(rbm, rows.view(), {});
    for (size_t r = 0; r < rows.rows(); ++r) {
      EXPECT_NEAR(energies[r], slow.FreeEnergy(rows.row(r)), 1e-5 * (10 + std::abs(energies[r])));
      std::vector<double> fields(slow.visible.bias.begin(), slow.visible.bias.end());
      for (size_t b = 0; b < slow.blocks.size(); ++b) {
        std::vector<double> chances = Unrolled::Fields(slow.blocks[b], rows.row(r));
        Normalize(chances);
        expected_features(r, b) = static_cast<float>(1 - chances.back());
        for (size_t h = 0; h < slow.blocks[b].size(); ++h) {
          for (size_t u = 0; u < fields.size(); ++u)
            fields[u] += chances[h] * slow.blocks[b][h].weights[u];
        }
      }
      std::ranges::transform(fields, expected_means.row(r).begin(), Sigmoid);
    }
    Matrix features(rows.rows(), slow.blocks.size());
    InferPooled(rbm, rows.view(), {.means = features.view()}, {});
    EXPECT_LT(LargestDifference(features.view(), expected_features.view()), 1e-5);
    Matrix means(rows.rows(), rows.cols());
    Reconstruct(rbm, rows.view(), means.view(), {});
    EXPECT_LT(LargestDifference(means.view(), expected_means.view()), 1e-5);
  }
}

TEST_P(ConvKernels, HugeFieldsDoNotOverflow) {
  const ConvRbm rbm = RandomConv({{6, 6}, 5, 3, 2}, UnitType::kBinary, 300);
  const Matrix rows = RandomFloats(1, 36);
  EXPECT_NEAR(FreeEnergy(rbm, rows.view(), {})[0], Unrolled(rbm).FreeEnergy(rows.row(0)), 0.01);
}

struct Tiny {
  const char* name;
  ConvShape shape;
  UnitType type;
};

// The second block of each is cut short.
constexpr Tiny kPicture{"picture", {{3, 4}, 2, 2, 2}, UnitType::kBinary};
constexpr Tiny kSequence{"sequence", {{1, 7, 3}, 2, 3, 3}, UnitType::kCategorical};
constexpr Tiny kNumbers{"numbers", {{1, 5, 2}, 2, 2, 3}, UnitType::kGaussian};

class TinyConv : public testing::TestWithParam<Tiny> {
 protected:
  States Sample(size_t count) const {
    States states = rbm.visible().MakeStates(count);
    machine.MakeRowSampler({RandomKey(1), 40}, {})->Sample(0, {}, states.view(), {});
    return states;
  }

  ConvRbm rbm = RandomConv(GetParam().shape, GetParam().type);
  Unrolled slow{rbm};
  ConvMachine machine{{rbm}, {}};
  const Density& density = *machine.density();
};

INSTANTIATE_TEST_SUITE_P(, TinyConv, testing::Values(kPicture, kSequence, kNumbers),
                         [](const auto& tiny) { return tiny.param.name; });

TEST_P(TinyConv, FreeEnergiesAndFeaturesAreSumsOverTheJoint) {
  const Matrix rows = ToMatrix(Sample(5).view());
  const Matrix features = TopFeatures(machine, rows.view(), {});
  for (size_t r = 0; r < rows.rows(); ++r) {
    double total = 0;
    std::vector<double> with_block_on(features.cols());
    slow.ForEachHiddenState([&](const auto& on) {
      double energy = slow.OwnEnergy(rows.row(r));
      for (const auto* unit : on) energy -= unit != nullptr ? unit->Field(rows.row(r)) : 0;
      total += std::exp(-energy);
      for (size_t b = 0; b < on.size(); ++b)
        with_block_on[b] += on[b] != nullptr ? std::exp(-energy) : 0;
    });
    EXPECT_NEAR(density.FreeEnergies(rows.view(), {}, 0, {})[r], -std::log(total), 1e-4);
    for (size_t b = 0; b < features.cols(); ++b)
      EXPECT_NEAR(features(r, b), with_block_on[b] / total, 1e-5);
  }
}

TEST_P(TinyConv, LogZIsExactAndAisCoversIt) {
  const double truth = slow.LogPartition();
  EXPECT_EQ(density.CanEnumerate(), rbm.visible().discrete());
  if (density.CanEnumerate()) {
    EXPECT_NEAR(density.ExactLogPartition({}), truth, 1e-4);
  }
  const States samples = Sample(64);
  const LogPartition estimate = density.Anneal(samples.view(), NeutralMeans(rbm.visible()), {}, {});
  EXPECT_NEAR(estimate.value, truth, 0.05);
  EXPECT_NEAR(estimate.reverse, truth, 0.05);
  const double bound = density.Bound(samples.view(), {}).value;
  EXPECT_LE(bound, truth);
  EXPECT_GT(bound, truth - 2);
}

// With very many chains that have mixed, an update's gradient is that of the exact likelihood.
TEST_P(TinyConv, TheGradientIsThatOfFiniteDifferences) {
  const States rows = Sample(3);
  const TrainingData data(RowSet(rows.view(), rbm.visible()), {}, Alone());
  const Recipe recipe{{.batch_size = 3, .chains = {{.count = 100'000, .gibbs_steps = 15}}}};
  ConvObjective objective(recipe, data, rbm, 0);
  objective.ComputeGradients({data.train, 0, 3, {}}, {});
  const std::vector<ParameterBlock> blocks = objective.Blocks();
  std::vector<Parameters> values{blocks[0].Current(), blocks[1].Current()};
  const Matrix floats = ToMatrix(rows.view());
  const auto slope_of = [&](float& value) {
    constexpr float kStep = 0.01F;
    const float middle = value;
    double slope = 0;
    for (const float way : {-1.0F, 1.0F}) {
      value = middle + way * kStep;
      const Unrolled moved(ConvObjective::RbmOf(values, rbm));
      double likelihood = -moved.LogPartition();
      for (size_t r = 0; r < floats.rows(); ++r)
        likelihood -= moved.FreeEnergy(floats.row(r)) / floats.rows();
      slope += way * likelihood / (2 * kStep);
    }
    value = middle;
    return slope;
  };
  const double per_block = 1.0 / rbm.windows().blocks();
  for (size_t k = 0; k < rbm.bias().size(); ++k) {
    EXPECT_NEAR(blocks[0].gradient.hidden[k], per_block * slope_of(values[0].output_bias[k]), 0.01);
    for (size_t tap = 0; tap < rbm.filters().rows(); ++tap) {
      EXPECT_NEAR(blocks[0].gradient.weights(tap, k),
                  per_block * slope_of(values[0].weights(tap, k)), 0.02);
    }
  }
  for (size_t u = 0; u < values[1].output_bias.size(); ++u) {
    // The precision's is a mean over the units.
    const double share = u < floats.cols() ? 1 : 1.0 / floats.cols();
    EXPECT_NEAR(blocks[1].gradient.hidden[u], share * slope_of(values[1].output_bias[u]), 0.02);
  }
}

class DiscreteConv : public TinyConv {
 protected:
  DiscreteConv() {
    for (size_t s = 0; s < all.rows(); ++s) {
      ForEachUnitOn(variables, s, [&](size_t unit) { all(s, unit) = 1; });
      chances.push_back(-slow.FreeEnergy(all.row(s)));
    }
    log_partition = Normalize(chances);
  }

  std::vector<Group> variables = rbm.visible().Variables();
  Matrix all{static_cast<size_t>(CountStates(variables)), rbm.visible().size()};
  std::vector<double> chances;
  double log_partition = 0;
};

INSTANTIATE_TEST_SUITE_P(, DiscreteConv, testing::Values(kPicture, kSequence),
                         [](const auto& tiny) { return tiny.param.name; });

TEST_P(DiscreteConv, SamplesHaveTheExactMomentsOfEveryPair) {
  const States samples = Sample(20'000);
  for (size_t a = 0; a < all.cols(); ++a) {
    for (size_t b = 0; b <= a; ++b) {
      double difference = 0;
      for (size_t s = 0; s < all.rows(); ++s) difference += chances[s] * all(s, a) * all(s, b);
      for (size_t r = 0; r < samples.rows(); ++r)
        difference -= samples.view().At(r, a) * samples.view().At(r, b) / samples.rows();
      EXPECT_NEAR(difference, 0, 0.015);
    }
  }
}

TEST_P(DiscreteConv, HolesAreSummedOutExactlyIfFewAndByChainsIfMany) {
  const Matrix features = TopFeatures(machine, all.view(), {});
  for (const size_t missing : {size_t{2}, variables.size() - 1}) {
    Matrix row(all.view().Slice(all.rows() / 3, 1));
    std::fill_n(row.row(0).begin(), variables[missing].first, NAN);
    double total = 0;
    Matrix expected(1, all.cols());
    Matrix expected_features(1, features.cols());
    for (size_t s = 0; s < all.rows(); ++s) {
      const auto agrees = [](float known, float x) { return std::isnan(known) || known == x; };
      if (!std::ranges::equal(row.row(0), all.row(s), agrees)) continue;
      total += chances[s];
      const auto chance = static_cast<float>(chances[s]);
      for (size_t u = 0; u < all.cols(); ++u) expected(0, u) += chance * all(s, u);
      for (size_t b = 0; b < features.cols(); ++b)
        expected_features(0, b) += chance * features(s, b);
    }
    // Draws average out over the repeats.
    constexpr size_t kRepeats = 50;
    Matrix pooled(kRepeats, features.cols());
    Matrix filled(kRepeats, all.cols());
    std::vector<double> energies(kRepeats);
    machine.Complete(ConstMatrixView{row.row(0).data(), kRepeats, row.cols(), 0},
                     {pooled.view(), filled.view(), {}, energies, RandomKey(1)}, {});
    const double tolerance = missing == 2 ? 1e-4 : 0.04;
    EXPECT_NEAR(-Mean(energies).value, std::log(total) + log_partition, 2 * tolerance);
    for (size_t u = 0; u < all.cols(); ++u)
      EXPECT_NEAR(ColumnMeans(filled.view())[u], expected(0, u) / total, tolerance);
    for (size_t b = 0; b < features.cols(); ++b)
      EXPECT_NEAR(ColumnMeans(pooled.view())[b], expected_features(0, b) / total, tolerance);
  }
}

TEST(Conv, DecodingWithoutPoolingIsTheConditionalOfTheVisibleUnits) {
  const ConvRbm rbm = RandomConv({{4, 5, 2}, 3, 2, 1});
  const Unrolled slow(rbm);
  const BitMatrix hidden = RandomBits(1, slow.blocks.size(), 0.3);
  Matrix means(1, slow.visible.size());
  ConvMachine({rbm}, {}).Decode(1, hidden.view(), means.view(), {});
  for (size_t u = 0; u < means.cols(); ++u) {
    double field = slow.visible.bias[u];
    for (size_t b = 0; b < slow.blocks.size(); ++b)
      field += hidden.view().Get(0, b) ? slow.blocks[b][0].weights[u] : 0;
    EXPECT_NEAR(means(0, u), Sigmoid(field), 1e-5);
  }
}

TEST(Conv, ThreadsChangeNeitherTrainingNorItsFile) {
  const Layer layer = UnitsOf({10, 10}, UnitType::kBinary);
  const BitMatrix rows = NoisyPatterns(200, layer.size());
  const TrainingTask task{.train = RowSet(rows.view(), layer),
                          .options = {.kind = "conv", .hidden_layers = {5, 4}, .epochs = 3}};
  ThreadPool pool(3);
  const Model model = Train(task).model;
  EXPECT_TRUE(Train(task, {}, Execution(&pool)).model == model);
  EXPECT_TRUE(ParseModel(SerializeModel(model, "")).model == model);
}

}  // namespace
}  // namespace rbm::test
