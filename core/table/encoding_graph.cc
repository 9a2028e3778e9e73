#include "core/table/encoding_graph.h"

#include <numeric>

namespace rbm {
namespace {

using Type = Graph::Type;
using Value = Graph::Value;

// What stands for each category in the input: its own number if all have different ones, or else
// its place. A pool has none.
std::vector<float> CodesOf(const Column& column) {
  const size_t count = column.categories.size() - (column.pooled_values != 0 ? 1 : 0);
  std::vector<float> codes;
  for (size_t k = 0; k < count; ++k) {
    const std::optional<double> number = ParseCell(column.categories[k]).number;
    if (number && static_cast<float>(*number) == *number && std::ranges::count(codes, *number) == 0)
      codes.push_back(static_cast<float>(*number));
  }
  if (codes.size() == count) return codes;
  codes.resize(count);
  std::iota(codes.begin(), codes.end(), 0.0F);
  return codes;
}

// Writes each unit as a function of one source, which is a cell or a part of a date. The unit of a
// level or a category is on while its source lies in an interval.
class Encoding {
 public:
  Encoding(Graph& graph, const Columns& columns, const Value& cells)
      : graph_(graph),
        sources_{graph.Cast(cells, Type::kDouble)},
        source_count_(columns.UsedCount(0)) {
    columns.ForEachUsed(0, [&](const Column& column, size_t used, size_t /*unit*/) {
      if (column.type == ColumnType::kCategorical) return AddCategories(column, used);
      if (column.type == ColumnType::kBinary) return AddUnit(used, NAN, NAN, 0, columns.scale);
      if (column.type == ColumnType::kGaussian)
        return AddUnit(used, NAN, NAN, column.mean, column.deviation);
      AddLevels(column, used);
    });
  }

  Value Units() {
    const Value spread = Gather(graph_.Apply("Concat", sources_, "axis", 1), source_of_unit_);
    const Value inside =
        graph_.Apply("And", {graph_.Apply("GreaterOrEqual", {spread, Doubles(lows_)}),
                             graph_.Apply("Less", {spread, Doubles(highs_)})});
    // An infinite divisor leaves 0 at a level's unit, unless its source is NaN.
    const Value numbers =
        graph_.Apply("Div", {graph_.Apply("Sub", {spread, Doubles(means_)}), Doubles(divisors_)});
    const Value chosen = graph_.Cast(inside, Type::kFloat);
    Value units = graph_.Apply("Add", {graph_.Cast(numbers, Type::kFloat), chosen});
    for (const std::vector<int64_t>& others : pools_) {
      std::vector<float> pool(lows_.size());
      pool[others.back() + 1] = 1;
      const Value unmatched = graph_.Apply("Sub", {graph_.Number(1), SumOf(chosen, others)});
      units = graph_.Apply(
          "Add", {units, graph_.Apply("Mul", {unmatched, graph_.Vector(pool, Type::kFloat)})});
    }
    if (strict_units_.empty()) return units;
    // A row with an unknown category must not pass for a good one.
    const Value all_found =
        graph_.Apply("Equal", {SumOf(chosen, strict_units_), graph_.Number(strict_columns_)});
    return graph_.Apply("Where", {all_found, units, graph_.Number(NAN)});
  }

 private:
  void AddUnit(size_t source, double low, double high, double mean = 0, double divisor = INFINITY) {
    source_of_unit_.push_back(source);
    lows_.push_back(low);
    highs_.push_back(high);
    means_.push_back(mean);
    divisors_.push_back(divisor);
  }

  void AddCategories(const Column& column, size_t source) {
    const bool pooled = column.pooled_values != 0;
    std::vector<int64_t>& units = pooled ? pools_.emplace_back() : strict_units_;
    strict_columns_ += pooled ? 0 : 1;
    for (const double code : CodesOf(column)) {
      units.push_back(lows_.size());
      AddUnit(source, code, std::nextafter(code, INFINITY));
    }
    if (pooled) AddUnit(source, NAN, NAN);
  }

  // A date is given in hours, since a float could not tell its seconds.
  void AddLevels(const Column& column, size_t source) {
    const double unit = column.type == ColumnType::kDate ? kSecondsInHour : 1;
    const NumberLevels& levels = column.levels;
    for (size_t k = 0; k < levels.list.size(); ++k) {
      AddUnit(source, k == 0 ? -INFINITY : levels.Border(k - 1) / unit,
              k + 1 == levels.list.size() ? INFINITY : levels.Border(k) / unit);
    }
    for (const DatePart part : column.calendar.parts) {
      sources_.push_back(PartOf(part, Gather(sources_[0], {static_cast<int64_t>(source)})));
      for (size_t k = 0; k < LevelsOf(part); ++k) AddUnit(source_count_, k, k + 1);
      ++source_count_;
    }
  }

  // As LevelAt(). The month follows from the day within a cycle of 400 years that starts in March.
  Value PartOf(DatePart part, const Value& hours) {
    if (part == DatePart::kHour) return Modulo(hours, 24);
    const Value days = Quotient(hours, 24);
    if (part == DatePart::kWeekday) return Modulo(With("Add", days, 3), 7);
    const Value of_cycle = Modulo(With("Add", days, 719'468), 146'097);
    const Value leap_days = Minus(Quotient(of_cycle, 1460),
                                  Minus(Quotient(of_cycle, 36'524), Quotient(of_cycle, 146'096)));
    const Value year = Quotient(Minus(of_cycle, leap_days), 365);
    const Value of_year = Minus(Minus(of_cycle, With("Mul", year, 365)),
                                Minus(Quotient(year, 4), Quotient(year, 100)));
    return Modulo(With("Add", Quotient(With("Add", With("Mul", of_year, 5), 2), 153), 2), 12);
  }

  Value Doubles(const std::vector<double>& values) { return graph_.Vector(values, Type::kDouble); }
  Value With(const char* operation, const Value& value, double number) {
    return graph_.Apply(operation, {value, Doubles({number})});
  }
  Value Minus(const Value& value, const Value& other) {
    return graph_.Apply("Sub", {value, other});
  }
  // Runtimes floor only floats, which hold these whole numbers exactly.
  Value Quotient(const Value& value, double divisor) {
    const Value ratio = graph_.Cast(With("Div", value, divisor), Type::kFloat);
    return graph_.Cast(graph_.Apply("Floor", {ratio}), Type::kDouble);
  }
  Value Modulo(const Value& value, double divisor) {
    return Minus(value, With("Mul", Quotient(value, divisor), divisor));
  }
  Value Gather(const Value& value, const std::vector<int64_t>& places) {
    return graph_.Apply("Gather", {value, graph_.Vector(places, Type::kInt64)}, "axis", 1);
  }
  Value SumOf(const Value& value, const std::vector<int64_t>& places) {
    return graph_.Apply(
        "ReduceSum", {Gather(value, places), graph_.Vector(std::vector<int64_t>{1}, Type::kInt64)});
  }

  Graph& graph_;
  std::vector<Value> sources_;
  size_t source_count_;
  // One of each for each unit.
  std::vector<int64_t> source_of_unit_;
  std::vector<double> lows_;
  std::vector<double> highs_;
  std::vector<double> means_;
  std::vector<double> divisors_;
  // For each pool, the other units of its column.
  std::vector<std::vector<int64_t>> pools_;
  // Of the categorical columns without a pool.
  std::vector<int64_t> strict_units_;
  size_t strict_columns_ = 0;
};

}  // namespace

Value UnitsIn(Graph& graph, const Columns& columns, const Value& cells) {
  if (columns.binary()) return graph.Apply("Div", {cells, graph.Number(columns.scale)});
  return Encoding(graph, columns, cells).Units();
}

}  // namespace rbm
