#pragma once

#include <functional>
#include <span>

#include "core/table/table.h"
#include "core/train/options.h"

namespace rbm {

class Machine;

// One training option that is a number or a choice. The checks, the conversion from and to the
// API's messages, and the command line all go by the table of these.
struct Option {
  // Which commands take it: those that make a model, all that train, or those that have all the
  // rows at once. Each takes the options of the ones before it.
  enum class Scope { kShape, kLearning, kAllRows };
  struct Choice {
    std::string_view name;
    int number;
  };

  // Throws unless the value is within the range, or one of the choices.
  void Check(double value) const;

  // As in TrainingOptions and in the API.
  std::string_view name;
  Scope scope;
  // Empty if the command line has another way to say it.
  std::string_view help;
  // The range of a number, or else the choices.
  double low = 0;
  double high = 0;
  std::vector<Choice> choices{};
  // A choice goes by its number.
  std::function<std::optional<double>(const TrainingOptions&)> get{};
  std::function<void(TrainingOptions&, double)> set{};
};

// All of TrainingOptions but the seed, the list of layers and auto_hidden.
std::span<const Option> AllOptions();

// Throws if an option is outside its limits, or at odds with another or with the kind.
void CheckOptions(const TrainingOptions& options);

// With what the options' kind needs of its columns, and can afford.
ColumnOptions ForKind(ColumnOptions columns, const TrainingOptions& options);

// The sizes of the hidden layers, if the options give any.
std::vector<size_t> GivenLayers(const TrainingOptions& options);

// The options with the kind and the layers of a model whose training goes on. Throws if they ask
// for others.
TrainingOptions WithShapeOf(const Machine& machine, TrainingOptions options);

}  // namespace rbm
