#include "server/rpc/inference.h"

#include "core/evaluate/fit.h"
#include "core/kernels/packing.h"
#include "core/sample/sampling.h"
#include "proto/wire/limits.h"
#include "proto/wire/matrix_writer.h"
#include "server/rpc/request_rows.h"

namespace rbm::server {
namespace {

enum class Cells { kProbabilities, kStates };

v1::Encoding ReplyEncoding(v1::Encoding asked, bool plain_request, Cells cells) {
  if (!v1::Encoding_IsValid(asked)) Reject("the reply's encoding {} is not known", int{asked});
  if (cells != Cells::kStates && (asked == v1::ENCODING_BITS || asked == v1::ENCODING_SPARSE)) {
    Reject("{} holds states, not probabilities; ask for another encoding",
           v1::Encoding_Name(asked));
  }
  if (asked != v1::ENCODING_UNSPECIFIED) return asked;
  return plain_request ? v1::ENCODING_PLAIN : v1::ENCODING_FLOAT32;
}

// Rows of the visible layer, in the data's own units.
wire::MatrixWriter VisibleWriter(const Model& model, v1::Matrix& out, size_t rows,
                                 v1::Encoding encoding) {
  return {out, rows, model.rbm.visible.size(), encoding, model.columns.scale};
}

// Row `first + r` of the rows repeated end to end.
Matrix Cycle(RequestRows& rows, size_t first, size_t count, size_t units) {
  Matrix cycled(count, units);
  for (size_t r = 0; r < count; ++r) {
    const RowsView row = rows.Read((first + r) % rows.rows(), 1);
    for (size_t c = 0; c < units; ++c) cycled(r, c) = row.At(0, c);
  }
  return cycled;
}

// Probabilities are drawn as bits. Returns whether there were any.
bool Binarize(RowsView rows, size_t first_row, uint64_t seed, BitsView bits) {
  if (rows.packed()) {
    CopyBits(rows.bits(), bits);
    return false;
  }
  const RandomKey key = RandomKey(seed).With(Purpose::kBinarize);
  for (size_t r = 0; r < rows.rows(); ++r) {
    DrawBits(rows.floats().row(r), key.With(first_row + r), bits.row(r));
  }
  return true;
}

// Checks all rows, and keeps an even spread of them for AIS to start from.
BitMatrix SpreadOf(RequestRows& rows, size_t units, const Execution& execution) {
  constexpr size_t kMostRows = 4096;
  constexpr size_t kMostBits = size_t{1} << 28;
  rows.ForEachBlock(0, execution, [](RowsView, size_t) {});
  BitMatrix spread(std::min({rows.rows(), kMostRows, kMostBits / units}), units);
  for (size_t r = 0; r < spread.rows(); ++r) {
    Binarize(rows.Read(r * rows.rows() / spread.rows(), 1), r, 0, spread.view().Slice(r, 1));
  }
  return spread;
}

}  // namespace

void ComputeFeatures(const Model& model, const v1::Matrix& rows, const FeatureQuery& query,
                     v1::Matrix& features, const Execution& execution) {
  RequestRows input(rows, model, query.first_row);
  const size_t units = model.rbm.hidden.size();
  const Cells cells = query.seed ? Cells::kStates : Cells::kProbabilities;
  wire::MatrixWriter out(features, input.rows(), units,
                         ReplyEncoding(query.encoding, input.plain(), cells));
  input.ForEachBlock(units, execution, [&](RowsView visible, size_t first_row) {
    if (query.seed) {
      BitMatrix states(visible.rows(), units);
      const ChainStreams streams{RandomKey(*query.seed), first_row};
      Infer(model.rbm, Side::kHidden, visible, streams.Draw(Side::kHidden, 0, states.view()),
            execution);
      out.Append(states.view());
    } else {
      const MatrixView probabilities = out.Reserve(visible.rows());
      Infer(model.rbm, Side::kHidden, visible, {.probabilities = probabilities}, execution);
      out.Append(probabilities);
    }
  });
}

void Answer(const Model& model, const v1::ReconstructRequest& request,
            v1::ReconstructResponse& response, const Execution& execution) {
  RequestRows input(request.rows(), model, request.first_row());
  wire::MatrixWriter out =
      VisibleWriter(model, *response.mutable_rows(), input.rows(),
                    ReplyEncoding(request.encoding(), input.plain(), Cells::kProbabilities));
  input.ForEachBlock(model.rbm.hidden.size(), execution, [&](RowsView visible, size_t) {
    const MatrixView reconstruction = out.Reserve(visible.rows());
    Reconstruct(model.rbm, visible, reconstruction, execution);
    out.Append(reconstruction);
  });
}

void Answer(const Model& model, const v1::DecodeRequest& request, v1::DecodeResponse& response,
            const Execution& execution) {
  RequestRows input(request.hidden(), {}, model.rbm.hidden.size(), request.first_row());
  wire::MatrixWriter out =
      VisibleWriter(model, *response.mutable_rows(), input.rows(),
                    ReplyEncoding(request.encoding(), input.plain(), Cells::kProbabilities));
  input.ForEachBlock(model.rbm.visible.size(), execution, [&](RowsView hidden, size_t) {
    const MatrixView probabilities = out.Reserve(hidden.rows());
    Infer(model.rbm, Side::kVisible, hidden, {.probabilities = probabilities}, execution);
    out.Append(probabilities);
  });
}

void Answer(const Model& model, const v1::SampleRequest& request, v1::SampleResponse& response,
            const Execution& execution) {
  std::optional<RequestRows> start;
  if (request.has_start()) start.emplace(request.start(), model, request.first_row());
  const size_t chains = request.count() == 0 && start ? start->rows() : request.count();
  if (chains == 0) Reject("count must be at least 1");
  const size_t units = model.rbm.visible.size();
  const Cells cells = request.probabilities() ? Cells::kProbabilities : Cells::kStates;
  wire::MatrixWriter out =
      VisibleWriter(model, *response.mutable_rows(), chains,
                    ReplyEncoding(request.encoding(), start && start->plain(), cells));
  if (start) start->ForEachBlock(0, execution, [](RowsView, size_t) {});

  response.set_seed(request.has_seed() ? request.seed() : FreshSeed());
  const ModelSampler sampler(model, request.has_steps() ? request.steps() : kDefaultSampleSteps,
                             request.temperatures(), RandomKey(response.seed()), execution);
  response.mutable_swap_rates()->Add(sampler.swap_rates().begin(), sampler.swap_rates().end());
  ForEachBlock(chains, RoundUp(RowsPerBlock(units), kSampleBlock), [&](size_t first, size_t count) {
    const Matrix from = start ? Cycle(*start, first, count, units) : Matrix();
    BitMatrix states(count, units);
    const MatrixView probabilities = request.probabilities() ? out.Reserve(count) : MatrixView();
    sampler.Sample(request.first_row() + first, from.view(), states.view(), probabilities);
    out.Append(request.probabilities() ? RowsView(probabilities) : RowsView(states.view()));
  });
}

void Answer(const Snapshot& snapshot, Partitions& partitions, const v1::ScoreRequest& request,
            v1::ScoreResponse& response, const Execution& execution) {
  const Rbm& rbm = snapshot.model.rbm;
  RequestRows input(request.rows(), snapshot.model, request.first_row());
  const size_t most_rows = wire::kMaxReplyBytes / sizeof(double) / (request.normalized() ? 2 : 1);
  if (input.rows() > most_rows) {
    Fail(ErrorKind::kResourceExhausted,
         "the scores of {} rows are too large for one message; send at most {} at a time",
         input.rows(), most_rows);
  }
  input.ForEachBlock(0, execution, [&](RowsView visible, size_t) {
    const std::vector<double> energies = FreeEnergy(rbm, Side::kVisible, visible, execution);
    response.mutable_free_energy()->Add(energies.begin(), energies.end());
  });
  if (!request.normalized()) return;
  *response.mutable_log_partition() = partitions.Get(
      snapshot, [&] { return SpreadOf(input, rbm.visible.size(), execution); },
      v1::METHOD_UNSPECIFIED, std::nullopt, execution);
  for (const double energy : response.free_energy()) {
    response.add_log_probability(-energy - response.log_partition().value());
  }
}

void Answer(const Snapshot& snapshot, Partitions& partitions, const v1::EvaluateRequest& request,
            v1::EvaluateResponse& response, const Execution& execution) {
  const Rbm& rbm = snapshot.model.rbm;
  RequestRows input(request.rows(), snapshot.model, request.first_row());
  v1::LogPartition& partition = *response.mutable_log_partition();
  partition =
      request.has_log_partition()
          ? request.log_partition()
          : partitions.Get(
                snapshot, [&] { return SpreadOf(input, rbm.visible.size(), execution); },
                request.method(), request.has_seed() ? std::optional(request.seed()) : std::nullopt,
                execution);

  double energy = 0;
  double pseudo_likelihood = 0;
  double squared_error = 0;
  input.ForEachBlock(0, execution, [&](RowsView visible, size_t first_row) {
    BitMatrix bits(visible.rows(), visible.cols());
    if (Binarize(visible, first_row, partition.seed(), bits.view())) response.set_binarized(true);
    for (const double one : FreeEnergy(rbm, Side::kVisible, bits.view(), execution)) energy += one;
    pseudo_likelihood += PseudoLogLikelihood(rbm, bits.view(), execution);
    squared_error += SquaredReconstructionError(rbm, visible, execution);
  });
  const double unnormalized = -energy / input.rows();
  response.set_log_likelihood(unnormalized - partition.value());
  response.set_low(unnormalized - partition.high());
  response.set_high(unnormalized - partition.low());
  response.set_pseudo_log_likelihood(pseudo_likelihood / input.rows());
  response.set_reconstruction_error(squared_error / input.rows() / rbm.visible.size());
}

}  // namespace rbm::server
