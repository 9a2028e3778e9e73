#include "server/rpc/ratings.h"

#include "core/kinds/ratings/ratings_machine.h"
#include "proto/wire/limits.h"
#include "server/rpc/request_rows.h"

namespace rbm::server {
namespace {

const RatingsMachine& RequireRatings(const Model& model) {
  if (const RatingsMachine* machine = AsRatings(*model.machine)) return *machine;
  FailWith({"NEEDS_RATINGS"}, ErrorKind::kFailedPrecondition,
           "this {} is no model of ratings, so it cannot recommend; train one",
           model.machine->kind().name);
}

// A request's people and their histories. Borrows the model and the matrix.
struct RequestRatings {
  RequestRatings(Call& call, const Model& model, const v1::Matrix& rows, size_t first_row)
      : machine(RequireRatings(model)),
        reader(rows),
        head(reader.head()),
        table(head, model.columns.missing_markers, model.columns.rating_columns,
              model.items.get()) {
    const bool sparse = rows.has_sparse();
    const bool is_long = IsLong(head, sparse, model.columns);
    // Each row may be another person, and a wide one has many entries.
    call.Reserve(200 * reader.rows() + 40 * (sparse    ? rows.sparse().column_indices_size()
                                             : is_long ? 0
                                                       : reader.rows() * head.width),
                 "the ratings");
    if (!is_long) CheckItemsInOrder(model);
    ForEachBlock(reader.rows(), RowsPerBlock(sparse ? 0 : head.width),
                 [&](size_t first, size_t count) {
                   const CellsView cells = reader.Read(first, count);
                   is_long ? table.AddLong(cells, first_row + first)
                           : table.AddWide(cells, first_row + first);
                 });
    if (machine.tastes()) table.Finish();
    std::vector<SparseEntry> entries = table.entries();
    if (!is_long && !machine.tastes())
      std::erase_if(entries, [](const SparseEntry& entry) { return entry.value <= 0; });
    histories = GroupByRow(entries, table.people().size(), model.items->size());
  }

  void CheckItemsInOrder(const Model& model) const {
    if (head.width != model.items->size()) {
      RejectWith({"COLUMNS_DIFFER"}, "the rows have {} columns, but the model has {} items",
                 head.width, model.items->size());
    }
    if (head.has_real_names() && head.names != model.items->labels())
      RejectWith({"COLUMNS_DIFFER"},
                 "a row for each person must have the model's items in their order");
  }

  const RatingsMachine& machine;
  wire::MatrixReader reader;
  TableHead head;
  RatingsTable table;
  SparseRows histories;
};

}  // namespace

bool HoldsLongTable(const Model& model, const v1::Matrix& rows) {
  return model.items && IsLong(wire::MatrixReader(rows).head(), rows.has_sparse(), model.columns);
}

bool HoldsHistories(const Model& model, const v1::Matrix& rows) {
  return model.items && (rows.has_sparse() || HoldsLongTable(model, rows));
}

size_t EmbedPeople(Call& call, const Model& model, const v1::Matrix& rows,
                   const FeatureQuery& query, v1::Matrix& features) {
  const size_t units = model.hidden(query.layer).size();
  const RequestRatings input(call, model, rows, query.first_row);
  const size_t people = input.histories.rows();
  PrepareFor(call, model, people, units, query.encoding == v1::ENCODING_TEXT);
  wire::MatrixWriter out(features, people, units,
                         FeatureEncoding(model, query, input.reader.encoding()));
  ForEachBlock(people, RowsPerBlock(units), [&](size_t first, size_t count) {
    const MatrixView means = out.Reserve(count);
    input.machine.Embed(input.histories.view().Slice(first, count), means, call.execution());
    out.Append(means);
  });
  return input.table.unknown_items();
}

void FillRatings(Call& call, const Model& model, const v1::ImputeRequest& request,
                 v1::ImputeResponse& response) {
  const Tastes& tastes = RequireRatings(model).RequireTastes();
  if (request.sampled()) model.machine->RequireDensity("draws");
  RequestRatings input(call, model, request.rows(), request.first_row());
  const RatingPlaces places(input.head, model.columns.rating_columns);
  const std::optional<size_t> column = places.rating;
  if (!column)
    RejectWith({"COLUMNS_DIFFER"}, "the rows have no column of ratings to fill; add an empty one");
  const size_t rows = input.reader.rows();
  const bool text = input.reader.encoding() == v1::ENCODING_TEXT;
  PrepareFor(call, model, rows, input.head.width + (text ? 0 : tastes.units()), text);
  Matrix features(input.histories.rows(), tastes.units());
  tastes.Features(input.histories.view(), features.view(), call.execution());

  wire::MatrixWriter out(*response.mutable_rows(), rows, input.head.width,
                         ReplyEncoding(request.encoding(), input.reader.encoding(),
                                       text ? Content::kLabels : Content::kNumbers));
  *response.mutable_rows()->mutable_column_names() = request.rows().column_names();
  response.set_unknown_items(input.table.unknown_items());
  ForEachBlock(rows, RowsPerBlock(input.head.width), [&](size_t first, size_t count) {
    Cells cells(input.reader.Read(first, count));
    for (size_t r = 0; r < count; ++r) {
      const Cell item = cells.view().At(r, places.item);
      const Cell rating = cells.view().At(r, *column);
      if ((!item.number && item.text.empty()) ||
          !(rating.missing() || IsMarked(rating, model.columns.missing_markers)))
        continue;
      const SparseEntry& entry = input.table.entries()[first + r];
      cells.Set(r, *column, {tastes.Predict(features.row(entry.row), entry.column), {}});
      response.set_filled_cells(response.filled_cells() + 1);
    }
    out.AppendCells(cells.view());
  });
}

void Answer(Call& call, const Snapshot& snapshot, const v1::RecommendRequest& request,
            v1::RecommendResponse& response) {
  constexpr size_t kUsualCount = 10;
  const Model& model = snapshot.model;
  const RequestRatings input(call, model, request.rows(), request.first_row());
  const std::vector<std::string>& items = model.items->labels();
  const size_t count =
      std::min<size_t>(request.count() == 0 ? kUsualCount : request.count(), items.size());
  const size_t people = input.histories.rows();
  PrepareFor(call, model, people, 2 * count, true);
  response.set_unknown_items(input.table.unknown_items());
  size_t bytes = 0;
  ForEachBlock(people, RowsPerBlock(items.size()), [&](size_t first, size_t block) {
    const SparseView histories = input.histories.view().Slice(first, block);
    for (size_t person = first;
         const auto& best : input.machine.Recommend(histories, count, call.execution())) {
      v1::Ranking& ranking = *response.add_rankings();
      ranking.set_person(input.table.people().labels()[person++]);
      for (const auto& [item, score] : best) {
        ranking.add_items(items[item]);
        ranking.add_scores(score);
      }
      bytes += ranking.ByteSizeLong() + 8;
      if (bytes > wire::kMaxReplyBytes) {
        Fail(ErrorKind::kResourceExhausted,
             "the recommendations for {} people are too large for one message; send fewer", people);
      }
    }
  });
}

}  // namespace rbm::server
