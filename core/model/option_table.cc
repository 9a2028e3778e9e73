#include "core/model/option_table.h"

#include <fmt/ranges.h>

#include "core/kinds/kind.h"
#include "core/layers/stack.h"

namespace rbm {
namespace {

using enum Option::Scope;

template <typename Value>
Option Bound(std::optional<Value> TrainingOptions::*field, Option option) {
  using Number = std::conditional_t<std::is_enum_v<Value>, int, Value>;
  option.get = [field](const TrainingOptions& options) -> std::optional<double> {
    if (!(options.*field)) return std::nullopt;
    return static_cast<Number>(*(options.*field));
  };
  option.set = [field](TrainingOptions& options, double value) {
    options.*field = static_cast<Value>(static_cast<Number>(value));
  };
  return option;
}

Option KindOption() {
  Option option{"kind", kAllRows, "The first by default"};
  for (const Kind* kind : AllKinds()) option.choices.push_back({kind->name, kind->number});
  option.get = [](const TrainingOptions& options) {
    return options.kind.empty() ? std::nullopt
                                : std::optional<double>(KindNamed(options.kind).number);
  };
  option.set = [](TrainingOptions& options, double number) {
    options.kind = KindNumbered(static_cast<int>(number)).name;
  };
  return option;
}

std::vector<Option::Choice> HiddenTypes() {
  std::vector<Option::Choice> choices;
  for (const UnitMath* math : AllUnitTypes()) {
    if (math->may_be_hidden) choices.push_back({math->name, static_cast<int>(math->type)});
  }
  return choices;
}

}  // namespace

void Option::Check(double value) const {
  if (!choices.empty()) {
    if (std::ranges::count(choices, value, &Option::Choice::number) == 0)
      Reject("the {} is not known", name);
    return;
  }
  // The fields are floats, or whole numbers.
  const auto number = static_cast<float>(value);
  if (!(number >= static_cast<float>(low) && number <= static_cast<float>(high)))
    Reject("{} must be from {} to {}, not {}", name, low, high, number);
}

std::span<const Option> AllOptions() {
  using O = TrainingOptions;
  static const std::vector<Option> all{
      KindOption(),
      Bound(&O::hidden_units, {"hidden_units", kShape, "", 0, kMaxUnits}),
      Bound(&O::hidden_type, {"hidden_type", kShape, "binary by default", 0, 0, HiddenTypes()}),
      Bound(&O::filter, {"filter", kAllRows, "The side of a filter, for conv", 1, 1024}),
      Bound(&O::pool, {"pool", kAllRows, "The side of a pooling block, for conv", 1, kMaxUnits}),
      Bound(&O::epochs, {"epochs", kAllRows, "Exactly this many passes, in each stage", 1, 1e7}),
      Bound(&O::effort, {"effort", kAllRows, "Multiplies the default length", 0.001, 10'000}),
      Bound(&O::valid_fraction,
            {"valid_fraction", kAllRows, "Share to hold out; 0 for none", 0, 0.9}),
      Bound(&O::batch_size, {"batch_size", kLearning, "Rows in an update", 1, 1e6}),
      Bound(&O::learning_rate, {"learning_rate", kLearning, "At the start", 1e-12, 1e12}),
      Bound(&O::sampler, {"sampler",
                          kLearning,
                          "pcd by default",
                          0,
                          0,
                          {{"cd", 1}, {"pcd", 2}, {"pt", 3}, {"ptt", 4}}}),
      Bound(&O::gibbs_steps, {"gibbs_steps", kLearning, "In each update", 1, 100'000}),
      Bound(&O::chains, {"chains", kLearning, "Persistent chains, or ladders of them", 1, 100'000}),
      Bound(&O::temperatures,
            {"temperatures", kLearning, "Rungs of each ladder, for pt", 2, kMaxTemperatures}),
      Bound(&O::optimizer,
            {"optimizer", kLearning, "rmsprop by default", 0, 0, {{"rmsprop", 1}, {"sgd", 2}}}),
      Bound(&O::momentum, {"momentum", kLearning, "For sgd", 0, 0.999}),
      Bound(&O::weight_decay, {"weight_decay", kLearning, "Penalizes squared weights", 0, 10}),
      Bound(&O::l1, {"l1", kLearning, "Penalizes absolute weights", 0, 10}),
      Bound(&O::sparsity_target,
            {"sparsity_target", kLearning, "Mean activity of hidden units", 0, 0.999}),
  };
  return all;
}

void CheckOptions(const TrainingOptions& options) {
  for (const Option& option : AllOptions()) {
    if (const std::optional<double> value = option.get(options)) option.Check(*value);
  }
  if (options.hidden_layers.size() > kMaxLayers)
    Reject("a model has at most {} hidden layers, not {}", kMaxLayers,
           options.hidden_layers.size());
  for (const size_t units : options.hidden_layers) {
    if (units > kMaxUnits)
      Reject("each of hidden_layers must be at most {}, not {}", kMaxUnits, units);
  }
  if (!options.hidden_layers.empty() && (options.hidden_units || options.auto_hidden))
    Reject("set either hidden_layers or the size of one layer, not both");
  if (options.auto_hidden && options.hidden_units)
    Reject("set either hidden_units or auto_hidden, not both");

  const bool binary = options.hidden_type.value_or(UnitType::kBinary) == UnitType::kBinary;
  if (const Kind& kind = KindNamed(options.kind); !kind.chooses_hidden) {
    if (options.auto_hidden)
      Reject("the kind {} cannot choose its hidden size; give the sizes, or none", kind.name);
    if (!binary) Reject("the kind {} has no choice of hidden type", kind.name);
  }
  if ((options.filter || options.pool) && !KindNamed(options.kind).shares_filters)
    RejectWith({"KIND"}, "filter and pool are for the kind conv");
  if (options.sparsity_target && !binary) Reject("sparsity_target needs binary hidden units");
  if (options.epochs && options.effort) Reject("set either epochs or effort, not both");
  if (options.momentum && options.optimizer != Optimizer::kSgd)
    Reject("momentum needs the optimizer sgd");
  if (options.temperatures && options.sampler != Sampler::kPt)
    Reject("temperatures needs the sampler pt");
  if (options.chains && options.sampler == Sampler::kCd)
    Reject("the sampler cd has one chain for each row of a batch; leave chains unset");
}

ColumnOptions ForKind(ColumnOptions columns, const TrainingOptions& options) {
  const Kind& kind = KindNamed(options.kind);
  columns.level_budget = std::min(columns.level_budget, kind.level_budget);
  columns.pixels_alike = kind.shares_filters;
  return columns;
}

std::vector<size_t> GivenLayers(const TrainingOptions& options) {
  return options.hidden_units ? std::vector{*options.hidden_units} : options.hidden_layers;
}

TrainingOptions WithShapeOf(const Machine& machine, TrainingOptions options) {
  constexpr const char* kOnlyAfresh = "only training from scratch can change that";
  if (!options.kind.empty() && options.kind != machine.kind().name)
    Reject("the model's kind is {}; {}", machine.kind().name, kOnlyAfresh);
  std::vector<size_t> sizes = machine.LayerSizes();
  if (options.auto_hidden || options.hidden_units.value_or(sizes.back()) != sizes.back() ||
      (!options.hidden_layers.empty() && options.hidden_layers != sizes))
    Reject("the model has {} hidden units; {}", fmt::join(sizes, ","), kOnlyAfresh);
  if (options.hidden_type.value_or(machine.hidden_type()) != machine.hidden_type())
    Reject("the model has another type of hidden units; {}", kOnlyAfresh);
  options.kind = machine.kind().name;
  options.hidden_units.reset();
  options.hidden_layers = std::move(sizes);
  options.hidden_type = machine.hidden_type();
  return options;
}

}  // namespace rbm
