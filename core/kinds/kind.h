#pragma once

#include "core/kinds/machine.h"
#include "core/train/loop/stages.h"

namespace rbm {

struct KindTraits {
  // Its number in the API's ModelKind, and its name in options and in model files.
  int number;
  std::string_view name;
  // Whether a classifier can be trained on top of it.
  bool takes_labels = false;
  // Whether its density gives the exact chance of each cell, given the others.
  bool has_conditionals = false;
  // Whether the hidden units may be of any type, and their number searched for.
  bool chooses_hidden = false;
  // Whether its weights are filters that slide over a picture or a sequence. A classifier then
  // reads its features as they are, instead of starting from a copy of its weights.
  bool shares_filters = false;
  // About how many units the levels of all numeric columns may take.
  size_t level_budget = 4096;
};

// What a kind is asked to train.
struct MachineTask {
  const TrainingOptions& options;
  // From Kind::ChooseLayers().
  std::vector<size_t> layers;
  const TrainingData& data;
  // A machine of the same kind to go on from, or null.
  const Machine* start;
  Stages& stages;
};

// One kind of model: how its machines are planned, trained and loaded. Each kind has one constant
// object, in its own folder, and kinds.cc lists them.
class Kind : public KindTraits {
 public:
  explicit Kind(const KindTraits& traits) : KindTraits(traits) {}
  virtual ~Kind() = default;

  // The sizes of the hidden layers, lowest first: `given`, unless it is empty. Throws if they or
  // the options do not fit the kind.
  virtual std::vector<size_t> ChooseLayers(std::vector<size_t> given,
                                           const TrainingOptions& options, size_t rows,
                                           const Layer& visible) const = 0;
  // The most memory that Train() takes, besides the rows.
  virtual size_t TrainingBytes(const TrainingOptions& options, const std::vector<size_t>& layers,
                               size_t rows, const Layer& visible) const = 0;
  // How many features the trained machine will have.
  virtual size_t TopUnits(const TrainingOptions& /*options*/, const std::vector<size_t>& layers,
                          const Layer& /*visible*/) const {
    return layers.back();
  }
  virtual size_t CountStages(size_t /*layers*/, bool /*goes_on*/) const { return 1; }
  virtual std::shared_ptr<Machine> Train(const MachineTask& task) const = 0;
  // Adds the machine's shape to the options of a summary, which are those of its last run.
  virtual void RecordShape(const std::vector<size_t>& layers, TrainingOptions& options) const {
    options.kind = name;
    options.hidden_units.reset();
    options.hidden_layers = layers;
  }

  // Whether a file that holds nothing but tensors is one of its machines.
  virtual bool Recognizes(const TensorReader& /*tensors*/) const { return false; }
  virtual std::shared_ptr<Machine> Load(TensorReader& tensors,
                                        std::vector<float> base_means) const = 0;
};

// The first is the default.
std::span<const Kind* const> AllKinds();
// An empty name is the default's. Both throw if there is no such kind.
const Kind& KindNamed(std::string_view name);
const Kind& KindNumbered(int number);

}  // namespace rbm
