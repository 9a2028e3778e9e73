#include "core/model/ratings_training.h"

#include <set>

#include "core/model/option_table.h"

namespace rbm {
namespace {

// Empty if there is none.
std::string UnfitOption(const TrainingTables::Sources& sources, const TrainingOptions& options,
                        const ColumnOptions& columns) {
  for (const Option& option : AllOptions()) {
    const bool fits = option.scope == Option::Scope::kAllRows || option.name == "hidden_units";
    if (!fits && option.get(options)) return std::string(option.name);
  }
  if (!options.hidden_layers.empty() || options.auto_hidden) return "hidden size but one number";
  if (sources.labels || !columns.label_column.empty()) return "labels";
  return columns.scale ? "scale" : columns.types.empty() ? "" : "column types";
}

void Read(const Table& table, RatingsTable& ratings, const Reserve& reserve) {
  // An entry with the room of its growing list and of its grouping, and an id with its lookup.
  constexpr size_t kBytesOfEntry = 40;
  constexpr size_t kBytesOfId = 160;
  size_t reserved = 0;
  table.Locating([&] {
    table.scan([&](const CellsView& cells, size_t first_row) {
      cells.sparse.empty() ? ratings.AddLong(cells, first_row) : ratings.AddWide(cells, first_row);
      const size_t bytes = kBytesOfEntry * ratings.entries().size() +
                           kBytesOfId * (ratings.people().size() + ratings.items().size());
      reserve(bytes - std::exchange(reserved, bytes));
      if (ratings.items().size() > kMaxColumns) Reject("there are over {} items", kMaxColumns);
      if (ratings.entries().size() > INT32_MAX) Reject("there are over {} ratings", INT32_MAX);
    });
    ratings.Finish();
  });
}

// Read as a long table, one with a column for each item would give its first item's ratings as the
// items. Its columns after the first are mostly blank, or have no more values than half stars do.
void RefuseColumnForEachItem(const Table& table) {
  constexpr size_t kUsualWidth = 4;
  constexpr size_t kMostStars = 11;
  if (table.head.width <= kUsualWidth) return;
  std::set<double> values;
  size_t dense_rows = 0;
  std::array<size_t, 2> blanks{};
  bool has_text = false;
  table.scan([&](const CellsView& cells, size_t /*first_row*/) {
    for (size_t r = 0; r < cells.rows() && cells.sparse.empty(); ++r, ++dense_rows) {
      for (size_t c = 1; c < cells.cols() && (c <= blanks.size() || values.size() <= kMostStars);
           ++c) {
        const Cell cell = cells.At(r, c);
        has_text |= !cell.number && !cell.missing();
        if (c <= blanks.size() && cell.number.value_or(0) == 0) ++blanks.at(c - 1);
        if (cell.number && values.size() <= kMostStars) values.insert(*cell.number);
      }
    }
  });
  if (dense_rows == 0 || has_text ||
      (values.size() > kMostStars && 2 * std::ranges::min(blanks) <= dense_rows))
    return;
  Reject(
      "these rows seem to have a column for each item; give a row for each rating, with only the "
      "person, the item and the rating, and leave out any zeros that mean no rating");
}

bool Varies(std::span<const float> ratings) {
  const auto first =
      std::ranges::find_if_not(ratings, [](float rating) { return std::isnan(rating); });
  return std::any_of(first, ratings.end(),
                     [&](float rating) { return rating < *first || rating > *first; });
}

// Its columns are numbered as its file numbers them.
Ids ItemsOfWideTable(const Table& table) {
  Ids items;
  for (size_t c = 0; c < table.head.width; ++c) {
    items.Add(table.head.names.empty()
                  ? Cell{static_cast<double>(c + (table.traits.zero_based == false ? 1 : 0)), {}}
                  : Cell{{}, table.head.names[c]});
  }
  if (items.size() != table.head.width) Reject("two items have the same name; rename one");
  return items;
}

}  // namespace

bool AsksForRatings(const TrainingTables::Sources& sources, const TrainingOptions& options,
                    const ColumnOptions& columns) {
  if (!options.kind.empty()) return options.kind == RatingsKind().name;
  if (!columns.absent_is_missing || !UnfitOption(sources, options, columns).empty()) return false;
  size_t listed = 0;
  sources.train.scan([&](const CellsView& cells, size_t /*first_row*/) {
    const SparseView& sparse = cells.sparse;
    listed +=
        sparse.empty() ? cells.rows() * cells.cols() : sparse.offsets.back() - sparse.offsets[0];
  });
  return 2 * listed < sources.train.rows * sources.train.head.width;
}

RatingsTraining::RatingsTraining(const TrainingTables::Sources& sources,
                                 const TrainingOptions& options, const ColumnOptions& columns,
                                 const Reserve& reserve_memory)
    : options_(options), columns_{.missing_markers = columns.missing_markers} {
  CheckOptions(options);
  if (const std::string unfit = UnfitOption(sources, options, columns); !unfit.empty())
    Reject("a model of ratings takes no {}", unfit);
  const TableHead& head = sources.train.head;
  sources.train.Locating([&] { RefuseColumnForEachItem(sources.train); });
  RatingsTable train(head, columns.missing_markers);
  Read(sources.train, train, reserve_memory);
  histories_ = train.Histories();
  if (histories_.indices.empty()) Reject("no person has any item");
  rated_ = train.rated() && Varies(histories_.values);

  const bool is_long = train.items().size() != 0;
  const Ids items = is_long ? train.items() : ItemsOfWideTable(sources.train);
  for (const std::string& name : items.labels())
    columns_.list.push_back({name, rated_ ? ColumnType::kGaussian : ColumnType::kBinary});
  columns_.absent_is_missing = rated_;
  columns_.zero_based = sources.train.traits.zero_based;
  if (is_long) {
    const RatingPlaces places(head, {});
    for (const size_t place :
         {places.person, places.item, rated_ ? places.rating.value() : SIZE_MAX}) {
      if (place != SIZE_MAX)
        columns_.rating_columns.push_back(head.names.empty() ? "" : head.names[place]);
    }
  }
  CheckColumns(columns_, items.size());

  if (sources.valid) {
    RatingsTable valid(sources.valid->head, columns.missing_markers, columns_.rating_columns,
                       &items);
    valid.UsePeople(train.people());
    WithContext("in the validation rows", [&] { Read(*sources.valid, valid, reserve_memory); });
    valid_ = valid.Histories();
    if (valid_->cols != items.size() || valid_->indices.empty())
      Reject("the validation rows must hold further ratings of the same people and items");
  }
  CheckRatingsTask(Task());
}

RatingsTask RatingsTraining::Task() const {
  return {histories_.view(), valid_ ? valid_->view() : SparseView(), rated_, options_};
}

size_t RatingsTraining::Bytes() const {
  return CheckRatingsTask(Task()) +
         8 * (histories_.indices.size() + (valid_ ? valid_->indices.size() : 0));
}

TrainedModel RatingsTraining::Train(const TrainingObserver& observer,
                                    const Execution& execution) const {
  auto [machine, summary] = TrainOnRatings(Task(), observer, execution);
  return {{.machine = std::move(machine),
           .columns = columns_,
           .items = std::make_shared<const Ids>(ItemsOf(columns_))},
          std::move(summary)};
}

}  // namespace rbm
