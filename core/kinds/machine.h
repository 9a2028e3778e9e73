#pragma once

#include <memory>
#include <mutex>

#include "core/evaluate/fit.h"
#include "core/evaluate/mean_field_bound.h"
#include "core/evaluate/missing.h"
#include "core/evaluate/partition.h"
#include "core/kinds/tensors.h"
#include "core/sample/sampling.h"

namespace rbm {

class Kind;

// The probability distribution that a machine defines over rows:
// log p(row) = -free energy - log Z.
class Density {
 public:
  virtual ~Density() = default;

  // With the holes summed out, and any draws keyed as for Marginals.
  virtual std::vector<double> FreeEnergies(RowsView rows, std::optional<RandomKey> key,
                                           size_t first_row, const Execution& execution) const = 0;
  // Whether those of whole rows are upper bounds, at least on average, and so the likelihoods lower
  // bounds.
  virtual bool gives_bounds() const = 0;
  // Fills in the free energies, and returns each variable's conditional with the holes drawn. Those
  // are empty unless the kind has exact conditionals. `handicaps` are as for ConditionalsOf().
  virtual Conditionals Examine(RowsView rows, std::optional<RandomKey> key, size_t first_row,
                               std::span<const float> handicaps, std::span<double> free_energies,
                               const Execution& execution) const;
  // How many whole training rows it can afford to score, to rank anomalies against.
  virtual size_t most_ranked_rows() const { return 500; }

  virtual bool CanEnumerate() const = 0;
  virtual double ExactLogPartition(const Execution& execution) const = 0;
  // By AIS. `rows` are whole states that it describes. `means` stand in if it does not know those
  // of its training rows.
  virtual LogPartition Anneal(RowsView rows, std::span<const float> means, RandomKey key,
                              const Execution& execution) const = 0;
  // What the modes around some whole states prove of log Z, and AIS from such a mode.
  virtual LogPartitionBound Bound(RowsView rows, const Execution& execution) const = 0;
  virtual LogPartition AnnealFrom(const LogPartitionBound& mode, RandomKey key,
                                  const Execution& execution) const = 0;

  virtual std::unique_ptr<ChainSampler> MakeSampler(const SampleOptions& options,
                                                    const Execution& execution) const = 0;
};

// The parameters of a model of any kind, and the mathematics on them. It knows units, and nothing
// of columns or labels. It never changes once it is shared, so any number of threads may use it.
// Rows may have holes unless it says otherwise, and hidden layers are counted from 1.
class Machine {
 public:
  virtual ~Machine() = default;

  virtual const Kind& kind() const = 0;
  virtual const Layer& visible() const = 0;
  // Those that give features, lowest first.
  virtual std::vector<const Layer*> hidden_layers() const = 0;
  // As the options give them: by default each layer's units, or 0 if there is no layer.
  virtual std::vector<size_t> LayerSizes() const;
  // Throws if there is no such layer. 0 stands for the top one.
  size_t CheckedLayer(size_t layer) const;
  const Layer& hidden(size_t layer = 0) const { return *hidden_layers()[CheckedLayer(layer) - 1]; }
  // Of the lowest hidden layer.
  UnitType hidden_type() const;
  // The visible units' means in training, kept off 0 and 1. Empty if they are not known.
  const std::vector<float>& base_means() const { return base_means_; }
  // Of its training rows. Empty if they are not known.
  const Mixture& clusters() const { return clusters_; }
  void set_clusters(Mixture clusters) { clusters_ = std::move(clusters); }

  // Fills the means of `outputs`, or its states. For states, the rows must be whole.
  virtual void Features(size_t layer, RowsView rows, const Outputs& outputs,
                        const Execution& execution) const = 0;
  // Whether the features of whole rows are a single product with the weights. Then their cost is
  // known, and the next method can be called, whose arguments are those of InferFromSparse().
  virtual bool is_one_product() const { return false; }
  virtual void SparseFeatures(const SparseView& /*rows*/, std::span<const float> /*background*/,
                              const Outputs& /*outputs*/, const Execution& /*execution*/) const {
    Fail(ErrorKind::kInternal, "this kind of model takes no sparse rows");
  }
  // The visible means, given whole rows of a hidden layer.
  virtual void Decode(size_t layer, RowsView hidden, MatrixView means,
                      const Execution& execution) const = 0;
  // The visible means, given the rows' own features: by default those of the top layer.
  virtual void Reconstruct(RowsView rows, MatrixView means, const Execution& execution) const {
    ReconstructThrough(CheckedLayer(0), rows, means, execution);
  }
  // Fills the `expectations` or the `draws` of `outputs`.
  virtual void Complete(RowsView rows, const Marginals& outputs,
                        const Execution& execution) const = 0;
  // Null if it is no distribution.
  virtual const Density* density() const { return nullptr; }
  // Throws instead, saying that it has no `result`.
  const Density& RequireDensity(std::string_view result) const;
  // The density's, with chains that start in the clusters. If it has none, the first call searches
  // for some, unless the options say that every chain is given its start.
  std::unique_ptr<ChainSampler> MakeRowSampler(const SampleOptions& options,
                                               const Execution& execution) const;

  // Its parameters as a model file names them. They are borrowed.
  virtual std::vector<NamedTensor> Tensors() const = 0;
  // The top layer's features as ONNX operators. Returns false if they are no feed-forward pass.
  virtual bool FeaturesIn(Graph& /*graph*/, const Graph::Value& /*units*/) const { return false; }
  // [hidden unit, visible unit], for pictures.
  virtual Matrix Filters() const = 0;
  // Of a row of those, if it covers only a part of the visible units. Otherwise empty.
  virtual ImageShape FilterShape() const { return {}; }

  // The most units that one row needs at once: by default those of all layers.
  virtual size_t Width() const;
  // The memory that its chains need besides their states.
  virtual size_t ChainBytes() const { return 0; }

  // For the kinds that take labels: the feed-forward layers that a classifier starts from.
  virtual std::vector<Dense> UpwardPass() const { return {}; }
  // Fills a batch's holes with draws. A kind may make quick ones, which start at `means`.
  virtual void DrawHoles(MatrixView rows, std::span<const float> means, RandomKey key,
                         const Execution& execution) const;

 protected:
  explicit Machine(std::vector<float> base_means) : base_means_(std::move(base_means)) {}
  // Clusters that stand in for those of the training rows. Empty if the kind cannot find any.
  virtual Mixture GuessClusters(const Execution& /*execution*/) const { return {}; }
  void ReconstructThrough(size_t layer, RowsView rows, MatrixView means,
                          const Execution& execution) const;

 private:
  const Mixture& GuessedClusters(const Execution& execution) const;

  std::vector<float> base_means_;
  Mixture clusters_;
  // The first of the equal results of GuessClusters() is kept.
  struct Guess {
    std::mutex mutex;
    std::optional<Mixture> clusters;
  };
  std::shared_ptr<Guess> guess_ = std::make_shared<Guess>();
};

Matrix TopFeatures(const Machine& machine, RowsView rows, const Execution& execution);

// The rows, or if they have holes, a copy in `filled` with their expectations in them.
RowsView WithExpectations(const Machine& machine, RowsView rows, Matrix& filled,
                          const Execution& execution);

// For machines whose chains have hidden units among their visible ones. The first puts the rows at
// column `first` of wider ones that are otherwise missing. The second is Complete() by way of such
// rows, one at a time, since the hidden units would give even whole rows holes.
Matrix AmongHoles(RowsView rows, size_t first, size_t width);
void CompleteAmongHoles(
    RowsView rows, size_t width, const Marginals& outputs, const Execution& execution,
    const std::function<void(RowsView, const Marginals&, const Execution&)>& marginalize);

}  // namespace rbm
