#include <numeric>

#include "client/cli/commands.h"
#include "client/cli/files.h"
#include "core/table/ratings_table.h"
#include "proto/wire/matrix_reader.h"
#include "proto/wire/matrix_writer.h"

namespace rbm::cli {
namespace {

using Inference = Client::Inference;

// A long table, held in memory, since a person's rows may be anywhere in it and must all go into
// one request.
class LongTable {
 public:
  // `on_chunk` sees the file's rows as they are.
  LongTable(InputFile& input, const Pinned& pinned,
            const std::function<void(const v1::Matrix&)>& on_chunk = nullptr)
      : head_{input.shape().columns, input.shape().names},
        places_(head_, pinned.columns.rating_columns),
        table_(head_, pinned.columns.missing_markers, pinned.columns.rating_columns) {
    input.WithLines([&] {
      v1::Matrix chunk;
      for (const auto next = input.Chunks(); next(chunk);) {
        table_.AddLong(wire::MatrixReader(chunk).Read(0, chunk.rows()), input.first_row());
        if (on_chunk) on_chunk(chunk);
      }
      if (pinned.columns.absent_is_missing) table_.Finish();
    });
    by_person_.resize(table_.entries().size());
    std::iota(by_person_.begin(), by_person_.end(), 0);
    std::ranges::stable_sort(by_person_, {}, [&](uint32_t row) { return PersonOf(row); });
  }

  const RatingPlaces& places() const { return places_; }
  const RatingsTable& table() const { return table_; }
  // Empty if the file has no names.
  std::string NameAt(size_t place) const { return head_.names.empty() ? "" : head_.names[place]; }

  // Calls `visit(rows, the file's row for each)` with whole people, in the order of their first
  // rows.
  template <typename Visit>
  void ForEachRequest(size_t most_people, Visit visit) const {
    constexpr size_t kUsualRows = 1 << 16;
    for (auto first = by_person_.begin(), end = first; first != by_person_.end(); first = end) {
      for (size_t people = 0; end != by_person_.end() && people < most_people &&
                              static_cast<size_t>(end - first) < kUsualRows;
           ++people)
        end = std::find_if(end, by_person_.end(), [&, own = PersonOf(*end)](uint32_t row) {
          return PersonOf(row) != own;
        });
      visit(Pack({first, end}), std::span(first, end));
    }
  }

 private:
  uint32_t PersonOf(uint32_t row) const { return table_.entries()[row].row; }

  v1::Matrix Pack(std::span<const uint32_t> rows) const {
    Cells cells(rows.size(), 3);
    for (size_t r = 0; r < rows.size(); ++r) {
      const auto& [person, item, rating] = table_.entries()[rows[r]];
      cells.Set(r, 0, {{}, table_.people().labels()[person]});
      if (item != Ids::kUnknown) cells.Set(r, 1, {{}, table_.items().labels()[item]});
      cells.Set(r, 2, {rating, {}});
    }
    return wire::Pack(cells.view());
  }

  TableHead head_;
  RatingPlaces places_;
  RatingsTable table_;
  std::vector<uint32_t> by_person_;
};

Outcome WithUnknownItems(Outcome outcome, size_t count, std::string_view consequence) {
  outcome.json["unknown_items"] = count;
  if (count != 0) {
    outcome.text +=
        fmt::format("\nnote: {} row{} an item that the model does not know, which is {}", count,
                    count == 1 ? " has" : "s have", consequence);
  }
  return outcome;
}

std::string NameOr(const std::string& name, const char* otherwise) {
  return name.empty() ? otherwise : name;
}

void WriteRankings(const v1::RecommendResponse& reply, OutputTable& output) {
  for (const v1::Ranking& ranking : reply.rankings()) {
    Cells cells(ranking.items_size(), 4);
    for (int r = 0; r < ranking.items_size(); ++r) {
      cells.Set(r, 0, {{}, ranking.person()});
      cells.Set(r, 1, {{}, ranking.items(r)});
      cells.Set(r, 2, {r + 1, {}});
      cells.Set(r, 3, {ranking.scores(r), {}});
    }
    if (cells.rows() != 0) output.Write(cells.view());
  }
}

}  // namespace

Outcome Recommend(const Session& session) {
  const Arguments& arguments = session.arguments;
  if (arguments.count == 0U) Reject("say how many items to recommend, as in -n 10");
  const Pinned pinned = session.Pin();
  if (!pinned.of_ratings()) {
    FailWith({"NEEDS_RATINGS"}, ErrorKind::kFailedPrecondition,
             "{} is no model of ratings, so it cannot recommend; train one", pinned.reference);
  }
  InputFile input(session, pinned);
  std::optional<LongTable> people;
  if (input.IsLongTableFor(pinned)) people.emplace(input, pinned);
  OutputTable output(
      arguments.output,
      {{NameOr(people ? people->NameAt(people->places().person) : "", "person"),
        NameOr(people ? people->NameAt(people->places().item) : "", "item"), "rank", "score"}});
  v1::RecommendRequest request;
  request.set_model(pinned.reference);
  request.set_count(arguments.count.value_or(10));
  size_t unknown = 0;
  const auto take = [&](const v1::RecommendResponse& reply) {
    unknown += reply.unknown_items();
    WriteRankings(reply, output);
  };
  // In floats, for a name and a score.
  const size_t reply_width = 16 * std::min<size_t>(request.count(), pinned.width());
  if (people) {
    people->ForEachRequest(RowsPerChunk(reply_width), [&](v1::Matrix rows, auto /*places*/) {
      *request.mutable_rows() = std::move(rows);
      take(session.client.Call(&Inference::Recommend, request));
    });
  } else {
    CallForEachChunk(session.client, &Inference::Recommend, request, *request.mutable_rows(), input,
                     reply_width, take);
  }
  return WithUnknownItems(output.Finish(pinned, "recommendations"), unknown, "passed over");
}

Outcome EmbedPeople(const Session& session, const Pinned& pinned, InputFile& input) {
  const Arguments& arguments = session.arguments;
  const LongTable people(input, pinned);
  const size_t units = pinned.hidden_units();
  const std::string name = NameOr(people.NameAt(people.places().person), "person");
  for (const std::string& kept : arguments.keep) {
    if (kept != name && kept != "1")
      Reject("features have a row for each person, so only {} can be kept", Quote(name));
  }
  // A .npy holds numbers alone.
  const size_t ids = OutputExtension(arguments.output) == ".csv" || !arguments.keep.empty() ? 1 : 0;
  OutputShape shape{{name}};
  for (size_t unit = 1; unit <= units; ++unit) shape.names.push_back(fmt::format("h{}", unit));
  OutputTable output(arguments.output, shape);
  v1::ComputeFeaturesRequest request;
  request.set_model(pinned.reference);
  request.set_encoding(v1::ENCODING_FLOAT32);
  request.set_sampled(arguments.sampled);
  request.set_layer(arguments.layer);
  size_t unknown = 0;
  people.ForEachRequest(RowsPerChunk(units), [&](v1::Matrix rows, auto /*places*/) {
    *request.mutable_rows() = std::move(rows);
    const auto reply = session.client.Call(&Inference::ComputeFeatures, request);
    unknown += reply.unknown_items();
    const Matrix features = Unpack(reply.features());
    Cells cells(features.rows(), ids + units);
    for (size_t r = 0; r < cells.rows(); ++r) {
      if (ids != 0) cells.Set(r, 0, {{}, people.table().people().labels()[output.rows() + r]});
      for (size_t unit = 0; unit < units; ++unit) cells.Set(r, ids + unit, {features(r, unit), {}});
    }
    output.Write(cells.view());
  });
  return WithUnknownItems(output.Finish(pinned, "people's features"), unknown, "passed over");
}

Outcome FillRatings(const Session& session, const Pinned& pinned, InputFile& input) {
  OutputTable output(session.arguments.output, {input.shape().names});
  std::vector<std::string> chunks;
  const LongTable people(
      input, pinned, [&](const v1::Matrix& chunk) { chunks.push_back(chunk.SerializeAsString()); });
  v1::ImputeRequest request;
  request.set_model(pinned.reference);
  request.set_sampled(session.arguments.sampled);
  const std::vector<SparseEntry>& entries = people.table().entries();
  std::vector<float> ratings(entries.size());
  size_t unknown = 0;
  people.ForEachRequest(SIZE_MAX, [&](v1::Matrix rows, std::span<const uint32_t> places) {
    *request.mutable_rows() = std::move(rows);
    const auto reply = session.client.Call(&Inference::Impute, request);
    unknown += reply.unknown_items();
    for (size_t r = 0; r < places.size(); ++r)
      ratings[places[r]] =
          ParseNumber(reply.rows().cells(static_cast<int>(3 * r + 2))).value_or(NAN);
  });
  const std::optional<size_t> column = people.places().rating;
  if (!column)
    Reject("{} has no column of ratings to fill; add an empty one", session.arguments.file);
  for (const std::string& bytes : chunks) {
    v1::Matrix chunk;
    chunk.ParseFromString(bytes);
    Cells cells = UnpackCells(chunk);
    for (size_t r = 0, row = output.rows(); r < cells.rows(); ++r, ++row) {
      const Cell given = cells.view().At(r, *column);
      if (given.missing() || IsMarked(given, pinned.columns.missing_markers))
        cells.Set(r, *column, {ratings[row], {}});
    }
    output.Write(cells.view());
  }
  return WithUnknownItems(output.Finish(pinned, "filled rows"), unknown,
                          "rated from the person alone");
}

}  // namespace rbm::cli
