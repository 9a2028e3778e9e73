#include "server/rpc/inference.h"

#include "core/model/queries.h"
#include "proto/wire/limits.h"
#include "server/rpc/ratings.h"
#include "server/rpc/request_rows.h"

namespace rbm::server {
namespace {

// Row `first + r` of the rows repeated end to end.
Matrix Cycle(RequestRows& rows, size_t first, size_t count, size_t units) {
  Matrix cycled(count, units);
  for (size_t r = 0; r < count; ++r)
    CopyRows(rows.Read((first + r) % rows.rows(), 1), cycled.view().Slice(r, 1));
  return cycled;
}

}  // namespace

void PrepareFor(Call& call, const Model& model, size_t rows, size_t reply_cells, bool text) {
  // A reply is there twice while it is serialized. One past the limit is refused before it is made.
  const size_t cells = std::min(rows * reply_cells, wire::kMaxReplyBytes / sizeof(float));
  call.Reserve(cells * (text ? 64 : 2 * sizeof(float)) + ScratchBytes(rows, model.Width()),
               "the reply");
  call.CountRows(rows);
}

void PrepareForVisible(Call& call, const Model& model, size_t rows, const v1::Matrix& given,
                       v1::Encoding asked) {
  PrepareFor(call, model, rows,
             std::max<size_t>(std::min<size_t>(given.columns(), kMaxColumns),
                              model.columns.UsedCount(model.visible().size())),
             asked == v1::ENCODING_TEXT || !given.cells().empty() || model.columns.needs_text() ||
                 model.columns.has_words());
}

Decoding DecodingFor(bool expectations) {
  return {expectations ? Decoding::Results::kExpectations : Decoding::Results::kValues};
}

v1::Encoding FeatureEncoding(const Model& model, const FeatureQuery& query, v1::Encoding request) {
  if (query.seed) model.machine->RequireDensity("sampled features");
  const Content content = !model.hidden(query.layer).binary() ? Content::kNumbers
                          : query.seed                        ? Content::kBits
                                                              : Content::kProbabilities;
  return ReplyEncoding(query.encoding, request, content);
}

void ComputeFeatures(Call& call, const Model& model, const v1::Matrix& rows,
                     const FeatureQuery& query, v1::Matrix& features) {
  if (HoldsHistories(model, rows)) {
    EmbedPeople(call, model, rows, query, features);
    return;
  }
  const Layer& hidden = model.hidden(query.layer);
  const Execution& execution = call.execution();
  RequestRows input(rows, model, query.first_row);
  PrepareFor(call, model, input.rows(), hidden.size(), query.encoding == v1::ENCODING_TEXT);
  if (query.seed) ReserveChains(call, model);
  wire::MatrixWriter out(features, input.rows(), hidden.size(),
                         FeatureEncoding(model, query, input.encoding()));

  // `infer` fills the rows that it is given.
  const auto answer = [&](size_t count, const auto& infer) {
    States states = hidden.MakeStates(query.seed ? count : 0);
    const StatesView result = query.seed ? states.view() : StatesView(out.Reserve(count));
    infer(result);
    out.Append(result);
  };
  const auto answer_dense = [&](RowsView visible, size_t first_row) {
    answer(visible.rows(), [&](StatesView result) {
      rbm::ComputeFeatures(model, query.layer, visible, query.key(), first_row, result, execution);
    });
  };
  if (input.encoding() != v1::ENCODING_SPARSE || !model.machine->is_one_product())
    return input.ForEachBlock(model.Width(), execution, answer_dense);

  ForEachBlock(input.rows(), RowsPerBlock(hidden.size()), [&](size_t top, size_t count) {
    execution.ThrowIfCancelled();
    RowEncoder& encoder = input.encoder();
    const SparseView sparse =
        encoder.EncodeSparse(input.ReadCells(top, count), query.first_row + top);
    if (!sparse.empty()) {
      return answer(count, [&](StatesView result) {
        model.machine->SparseFeatures(sparse, encoder.background(),
                                      FeatureOutputs(query.key(), query.first_row + top, result),
                                      execution);
      });
    }
    ForEachBlock(count, RowsPerBlock(model.visible().size()), [&](size_t first, size_t part) {
      answer_dense(input.Read(top + first, part), query.first_row + top + first);
    });
  });
}

void Answer(Call& call, const Snapshot& snapshot, const v1::ComputeFeaturesRequest& request,
            v1::ComputeFeaturesResponse& response) {
  response.set_version(snapshot.number);
  const FeatureQuery query = QueryOf(request, request.first_row(), response);
  v1::Matrix& features = *response.mutable_features();
  if (!HoldsHistories(snapshot.model, request.rows()))
    return ComputeFeatures(call, snapshot.model, request.rows(), query, features);
  response.set_unknown_items(EmbedPeople(call, snapshot.model, request.rows(), query, features));
}

void Answer(Call& call, const Snapshot& snapshot, const v1::ReconstructRequest& request,
            v1::ReconstructResponse& response) {
  const Model& model = snapshot.model;
  const Execution& execution = call.execution();
  RequestRows input(request.rows(), model, request.first_row());
  PrepareForVisible(call, model, input.rows(), request.rows(), request.encoding());
  VisibleReply out(model, *response.mutable_rows(), input.rows(), request.encoding(),
                   input.encoding(), DecodingFor(request.expectations()));
  input.ForEachBlock(model.Width(), execution, [&](RowsView visible, size_t) {
    const MatrixView means = out.Reserve(visible.rows());
    model.machine->Reconstruct(visible, means, execution);
    out.Append(means);
  });
}

void Answer(Call& call, const Snapshot& snapshot, const v1::DecodeRequest& request,
            v1::DecodeResponse& response) {
  const Model& model = snapshot.model;
  const Execution& execution = call.execution();
  const Layer& layer = model.hidden(request.layer());
  const Columns columns = ColumnsOfHidden(layer);
  RequestRows input(request.hidden(), columns, layer.size(), request.first_row());
  PrepareForVisible(call, model, input.rows(), {}, request.encoding());
  VisibleReply out(model, *response.mutable_rows(), input.rows(), request.encoding(),
                   input.encoding(), DecodingFor(request.expectations()));
  input.ForEachBlock(model.Width(), execution, [&](RowsView hidden, size_t first_row) {
    const MatrixView means = out.Reserve(hidden.rows());
    Decode(model, request.layer(), hidden, first_row, means, execution);
    out.Append(means);
  });
}

void Answer(Call& call, const Snapshot& snapshot, const v1::SampleRequest& request,
            v1::SampleResponse& response) {
  const Model& model = snapshot.model;
  const Execution& execution = call.execution();
  std::optional<RequestRows> start;
  if (request.has_start()) start.emplace(request.start(), model, request.first_row());
  const size_t chains = request.count() == 0 && start ? start->rows() : request.count();
  if (chains == 0) Reject("count must be at least 1");
  const size_t units = model.visible().size();
  PrepareForVisible(call, model, chains, {}, request.encoding());
  const size_t rungs = std::min<size_t>(request.temperatures(), kMaxTemperatures);
  call.Reserve(rungs * ScratchBytes(std::max<size_t>(chains, 16), model.Width()) / 2,
               "the ladders");
  ReserveChains(call, model);
  response.set_seed(request.has_seed() ? request.seed() : FreshSeed());
  const Decoding draws{Decoding::Results::kDraws, RandomKey(response.seed()), request.first_row()};
  VisibleReply out(model, *response.mutable_rows(), chains, request.encoding(),
                   start ? start->encoding() : v1::ENCODING_UNSPECIFIED,
                   request.probabilities() ? DecodingFor(true) : draws);
  if (start) start->ForEachBlock(0, execution, [](RowsView, size_t) {});

  SampleOptions options{
      .key = draws.key, .temperatures = request.temperatures(), .has_start = request.has_start()};
  if (request.has_steps()) options.steps = request.steps();
  if (request.has_temperature()) options.temperature = request.temperature();
  const auto sampler = model.machine->MakeRowSampler(options, execution);
  for (const float rate : sampler->swap_rates()) response.add_swap_rates(rate);
  ForEachBlock(
      chains, RoundUp(RowsPerBlock(model.Width()), kSampleBlock), [&](size_t first, size_t count) {
        const size_t first_chain = request.first_row() + first;
        const Matrix given = start ? Cycle(*start, first, count, units) : Matrix();
        Matrix filled;
        const RowsView from =
            WithDraws(model, given.view(), options.key, first_chain, filled, execution);
        States states = model.visible().MakeStates(count);
        const MatrixView means = request.probabilities() ? out.Reserve(count) : MatrixView();
        sampler->Sample(first_chain, from, states.view(), means);
        out.Append(request.probabilities() ? RowsView(means) : RowsView(states.view()));
      });
}

void Answer(Call& call, const Snapshot& snapshot, const v1::ImputeRequest& request,
            v1::ImputeResponse& response) {
  const Model& model = snapshot.model;
  if (HoldsLongTable(model, request.rows())) return FillRatings(call, model, request, response);
  const Execution& execution = call.execution();
  RequestRows input(request.rows(), model, request.first_row());
  PrepareForVisible(call, model, input.rows(), request.rows(), request.encoding());
  ReserveChains(call, model);
  Decoding how = DecodingFor(request.expectations());
  if (request.sampled()) {
    if (request.expectations()) Reject("ask either for draws or for expectations, not both");
    response.set_seed(request.has_seed() ? request.seed() : FreshSeed());
    how = {Decoding::Results::kDraws, RandomKey(response.seed())};
  }
  const bool text = model.columns.needs_text() || input.encoding() == v1::ENCODING_TEXT;
  wire::MatrixWriter out(
      *response.mutable_rows(), input.rows(), input.cols(),
      ReplyEncoding(request.encoding(), input.encoding(),
                    text ? Content::kLabels : Content::kNumbers, model.columns, how.results));
  *response.mutable_rows()->mutable_column_names() = request.rows().column_names();
  const size_t block = RowsPerBlock(std::max(input.cols(), model.visible().size()));
  ForEachBlock(input.rows(), block, [&](size_t first, size_t count) {
    execution.ThrowIfCancelled();
    Cells cells(input.ReadCells(first, count), model.columns.absent());
    how.first_row = request.first_row() + first;
    response.set_filled_cells(response.filled_cells() +
                              Impute(model, input.encoder(), how, cells, execution));
    out.AppendCells(cells.view());
  });
}

void Answer(Call& call, const Snapshot& snapshot, const v1::PredictRequest& request,
            v1::PredictResponse& response) {
  const Model& model = snapshot.model;
  RequireLabels(model);
  const size_t labels = model.labels().size();
  RequestRows input(request.rows(), model, request.first_row());
  const size_t longest = std::ranges::max(model.labels(), {}, &std::string::size).size();
  PrepareFor(call, model, input.rows(), 8 + longest / 4 + (request.probabilities() ? labels : 0),
             request.encoding() == v1::ENCODING_TEXT);
  ReserveChains(call, model);
  wire::MatrixWriter chosen(*response.mutable_labels(), input.rows(), 1, v1::ENCODING_TEXT);
  std::optional<wire::MatrixWriter> all;
  if (request.probabilities()) {
    all.emplace(*response.mutable_probabilities(), input.rows(), labels,
                ReplyEncoding(request.encoding(), input.encoding(), Content::kProbabilities));
  }
  input.ForEachBlock(model.Width(), call.execution(), [&](RowsView visible, size_t) {
    const Matrix chances = Classify(model, visible, call.execution());
    chosen.AppendCells(MostProbableLabels(model, chances).view());
    if (all) all->Append(chances.view());
  });
}

}  // namespace rbm::server
