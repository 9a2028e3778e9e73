// Our side of scripts/bench, in process. Prints rows or chain steps a second, and writes the result
// of the first pass to OUT.npy. Rows arrive as float32, so packing them is part of the time.
// Usage: rbm-speed-bench features|gibbs|train MODEL ROWS OUT.npy BATCH THREADS INSTRUCTION_SET
// SECONDS

#include <chrono>

#include "core/kernels/instruction_set.h"
#include "core/kinds/rbm/rbm_machine.h"
#include "core/model/model_file.h"
#include "core/sample/gibbs.h"
#include "core/table/formats/table_reader.h"
#include "core/table/formats/table_writer.h"
#include "core/table/row_encoder.h"
#include "core/train/optimizer/likelihood_gradient.h"
#include "core/train/optimizer/optimizer.h"
#include "core/train/recipe.h"

namespace rbm {
namespace {

constexpr size_t kGibbsSteps = 10;

struct Bench {
  const Model& model;
  CellsView rows;
  size_t batch;
  double seconds;
  Execution execution;
  RowEncoder encoder{model.columns, model.visible().size(), {rows.cols()}};

  const Rbm& OneRbm() const { return dynamic_cast<const RbmMachine&>(*model.machine).rbm(); }

  // `run(first, cells)` does `units` of work for each row. `result()` is taken after one pass.
  template <typename Run, typename Result>
  Matrix Time(size_t units, Run run, Result result) const {
    const size_t batches = rows.rows() / batch;
    const auto step = [&](size_t n) {
      run(n % batches * batch, rows.Slice(n % batches * batch, batch));
    };
    for (size_t n = 0; n < batches; ++n) step(n);
    Matrix first_pass = result();
    const auto began = std::chrono::steady_clock::now();
    std::chrono::duration<double> spent{};
    size_t done = 0;
    for (; spent.count() < seconds; spent = std::chrono::steady_clock::now() - began) step(done++);
    fmt::print("{}\n", static_cast<double>(done * batch * units) / spent.count());
    return first_pass;
  }

  Matrix Features() {
    Matrix all(rows.rows(), model.hidden().size());
    std::vector<float> reply(batch * all.cols());
    const MatrixView means{reply.data(), batch, all.cols(), all.cols()};
    bool timing = false;
    const auto run = [&](size_t first, const CellsView& cells) {
      if (const SparseView sparse = encoder.EncodeSparse(cells, 0); !sparse.empty()) {
        model.machine->SparseFeatures(sparse, {}, {.means = means}, execution);
      } else {
        model.machine->Features(model.machine->CheckedLayer(0), encoder.Encode(cells, 0, execution),
                                {.means = means}, execution);
      }
      if (!timing) CopyRows(means, all.view().Slice(first, batch));
    };
    return Time(1, run, [&] {
      timing = true;
      return all;
    });
  }

  Matrix Gibbs() {
    const Rbm& rbm = OneRbm();
    States chains = rbm.visible.MakeStates(batch);
    const auto run = [&](size_t first, const CellsView& cells) {
      RunGibbs(rbm, encoder.Encode(cells, 0, execution), kGibbsSteps, {RandomKey(first)},
               chains.view(), {}, execution);
    };
    return Time(kGibbsSteps, run, [&] { return ToMatrix(chains.view()); });
  }

  Matrix Train() {
    const Rbm& rbm = OneRbm();
    const TrainingOptions options{.hidden_units = rbm.hidden.size(),
                                  .batch_size = batch,
                                  .learning_rate = 0.01F,
                                  .gibbs_steps = 1,
                                  .optimizer = Optimizer::kSgd,
                                  .momentum = 0.0F,
                                  .weight_decay = 0.0F};
    const Settings settings = ChooseRecipe(options, rows.rows(), rbm.visible, false).settings;
    Trainable<Rbm> trained(rbm, NeutralMeans(rbm.visible));
    LikelihoodGradient gradient(BaseLayer(rbm, trained.state.input_means));
    NegativePhase chains;
    size_t step = 0;
    const auto run = [&](size_t, const CellsView& cells) {
      gradient.Compute(settings, step, encoder.Encode(cells, 0, execution), {}, trained, chains,
                       execution);
      ApplyGradients(settings, step++, 1, std::array{trained.block()}, execution);
    };
    return Time(1, run, [&] { return trained.layers.weights; });
  }
};

void Main(const std::vector<std::string>& words) {
  if (words.size() != 9) Reject("the usage is at the top of tests/bench/speed_bench.cc");
  const Model model = ParseModel(MappedFile(std::filesystem::path(words[2])).bytes()).model;
  TableReader reader(
      words[3],
      {.zero_based = true, .expected_columns = model.columns.UsedCount(model.visible().size())});
  ThreadPool pool(std::stoul(words[6]));
  UseInstructionSet(words[7] == "best" ? CurrentInstructionSet() : words[7]);
  Bench bench{model, reader.Read(10'000), std::stoul(words[5]), std::stod(words[8]),
              Execution(&pool)};
  const Matrix result = words[1] == "features" ? bench.Features()
                        : words[1] == "gibbs"  ? bench.Gibbs()
                                               : bench.Train();
  AtomicFile out(words[4]);
  const auto writer = MakeTableWriter(words[4], out.file(), {});
  writer->Write({result.view()});
  writer->Finish();
  out.Commit();
}

}  // namespace
}  // namespace rbm

int main(int argc, char** argv) try {
  rbm::Main({argv, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
