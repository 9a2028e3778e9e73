// Numbers and dates as levels.

#include "core/table/decoding.h"
#include "core/table/inference/column_inference.h"
#include "core/table/inference/level_cutting.h"
#include "tests/support/expect.h"
#include "tests/support/tables.h"

namespace rbm::test {
namespace {

// As cells are, the values are floats.
template <typename Make>
std::vector<double> ValuesOf(size_t count, Make make) {
  std::vector<double> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = static_cast<float>(make(RandomKey(i)));
  return values;
}

NumberLevels Cut(const std::vector<double>& values) {
  return LevelCutter(values, 48, true).Finish();
}

double Refund(RandomKey key) {
  return key.Uniform() < 0.6 ? 0 : std::round(500 + 2000 * std::exp(key.With(1).Normal())) / 100;
}
double Visits(RandomKey key) { return std::floor(std::exp(2 + key.Normal())); }
double Spin(RandomKey key) { return key.Uniform() < 0.5 ? -1 : 1; }
double Ratio(RandomKey key) { return key.Normal() / 3; }
double Constant(RandomKey /*key*/) { return 7; }

// Any chances of the levels give a density if each level's own part integrates to one.
TEST(Levels, EachLevelsDensityIntegratesToOne) {
  for (const auto make : {Refund, Visits, Spin, Ratio, Constant}) {
    const NumberLevels levels = Cut(ValuesOf(500, make));
    std::vector<double> masses(levels.list.size());
    // The grid gets coarser far out in the tails.
    constexpr int kPoints = 400'000;
    const auto at = [&](double point) {
      return levels.Mean() + levels.Deviation() * std::sinh(12 * point / kPoints);
    };
    for (int point = -kPoints; point < kPoints; ++point) {
      const double value = at(point + 0.5);
      masses[levels.Find(value)] += std::exp(-levels.Cost(value)) * (at(point + 1) - at(point));
    }
    for (const double mass : masses) EXPECT_NEAR(mass, 1, 0.03);
  }
}

TEST(Levels, TheChancesOfWholeNumbersSumToOne) {
  const NumberLevels levels = Cut(ValuesOf(500, Visits));
  std::vector<double> masses(levels.list.size());
  for (int value = -10'000; value < 10'000; ++value)
    masses[levels.Find(value)] += std::exp(-levels.Cost(value));
  for (const double mass : masses) EXPECT_NEAR(mass, 1, 0.02);
}

TEST(Levels, DrawsAreValuesThatTheColumnCouldHoldAndKeepItsMean) {
  for (const auto& [make, step] :
       {std::pair(&Refund, 0.01), std::pair(&Visits, 1.0), std::pair(&Spin, 2.0)}) {
    const NumberLevels levels = Cut(ValuesOf(3000, make));
    EXPECT_EQ(levels.step, step);
    double mean = 0;
    for (size_t k = 0; k < levels.list.size(); ++k) {
      for (int point = 0; point < 100; ++point) {
        const double value = levels.Draw(k, (point + 0.5) / 100);
        ASSERT_EQ(levels.Nearest(value), value);
        ASSERT_TRUE(levels.IsOnGrid(value) && levels.Find(value) == k);
        mean += value * levels.list[k].count / 100 / 3000;
      }
    }
    EXPECT_NEAR(mean, levels.Mean(), 0.01 * levels.Deviation());
  }
  EXPECT_EQ(Cut(ValuesOf(3000, Refund)).list[0].high, 0);
  EXPECT_EQ(Cut(ValuesOf(3000, Spin)).Nearest(0.2), 1);
  EXPECT_EQ(Cut(ValuesOf(3000, Ratio)).step, 0);
}

TEST(Levels, AValueThatTheSampleLacksDoesNotJoinACommonOne) {
  LevelCutter cutter({0, 0, 0, 10, 10, 10}, 48, false);
  for (const double value : {0, 0, 3, 10, 10, 50}) cutter.Add(value);
  EXPECT_EQ(cutter.Finish().list,
            (std::vector<Level>{{0, 0, 0, 2}, {3, 3, 3, 1}, {10, 10, 10, 2}, {50, 50, 50, 1}}));
}

Columns ColumnsOf(const std::vector<std::string>& cells, const ColumnOptions& options = {}) {
  TextTable table;
  for (const std::string& cell : cells) table.push_back({cell});
  return InferColumns(TableOf(CellsOf(table).view(), {"when"}), options);
}

TEST(Dates, ComeBackAsTheyWereWritten) {
  const std::vector<std::vector<std::string>> spellings{
      {"2024-03-01", "1969-12-31"},
      {"2024/03/01", "2024/12/25"},
      {"20240301", "20241225"},
      {"01/03/2024", "25/12/2024"},
      {"12/25/2024", "3/1/2024"},
      {"12/25/24", "03/01/24"},
      {"01.03.2024", "02.04.2024"},
      {"01-Mar-2024", "25-Dec-2024"},
      {"May 5, 2024", "December 25, 2024"},
      {"2024-03", "2023-12"},
      {"2024-03-01T08:30:00Z", "2024-12-25T23:59:59Z"},
      {"2024-03-01 08:30:00.000+01:00", "2024-12-25 23:59:59.000+01:00"},
      {"12/25/2024 11:05 PM", "3/1/2024 8:30 AM"},
      {"08:30", "23:59"}};
  for (const std::vector<std::string>& cells : spellings) {
    const Columns columns = ColumnsOf(cells);
    ASSERT_EQ(columns.list[0].type, ColumnType::kDate) << cells[0];
    RowEncoder encoder(columns, columns.list[0].units(), {1});
    for (const std::string& cell : cells) {
      const Cells decoded = DecodeRows(columns, encoder.Encode(CellsOf({{cell}}).view(), 0));
      EXPECT_EQ(decoded.view().At(0, 0).text, cell);
    }
  }
}

TEST(Dates, ThatCanBeReadInTwoWaysNeedAnOption) {
  const std::vector<std::string> cells{"03/04/2024", "05/06/2024"};
  EXPECT_REJECTED("\"03/04/2024\" may have the day or the month first", ColumnsOf(cells));
  const auto first = [&](bool day_first) {
    return ColumnsOf(cells, {.day_first = day_first}).list[0].levels.list[0].low;
  };
  EXPECT_EQ(first(true), ReadDate("2024-04-03", {"%Y-%m-%d"}));
  EXPECT_EQ(first(false), ReadDate("2024-03-04", {"%Y-%m-%d"}));
}

TEST(Dates, InOtherZonesAreTheSameMoment) {
  const DateStyle style{"%d.%m.%Y", "%d.%m.%Y", 3600};
  EXPECT_EQ(ReadDate("1970-01-01T00:00:00-02:00", style), 3 * 3600);
  EXPECT_EQ(ReadDate("02.01.1970 01:00", style), 25 * 3600);
  EXPECT_FALSE(ReadDate("30.02.2024", style));
}

TEST(Dates, DrawsKeepTheirMonthWeekdayAndHour) {
  const DateStyle style{"%Y-%m-%d", "%Y-%m-%d %H:%M"};
  TextTable table;
  std::vector<std::string> cells;
  for (size_t r = 0; r < 500; ++r) {
    cells.push_back(WriteDate(1.6e9 + 1e8 * RandomKey(r).Uniform(), style));
    table.push_back({cells.back()});
  }
  const Columns columns = ColumnsOf(cells);
  ASSERT_EQ(columns.list[0].calendar.parts.size(), 3U);
  RowEncoder encoder(columns, columns.list[0].units(), {1});
  const States units(encoder.Encode(CellsOf(table).view(), 0));
  const Cells drawn = DecodeRows(columns, units.view(), {Decoding::Results::kDraws});
  const States again(encoder.Encode(drawn.view(), 0));
  size_t same_units = 0;
  size_t same_cells = 0;
  for (size_t r = 0; r < 500; ++r) {
    same_units += States(again.view().Slice(r, 1)) == States(units.view().Slice(r, 1)) ? 1 : 0;
    same_cells += drawn.view().At(r, 0).text == cells[r] ? 1 : 0;
  }
  EXPECT_GT(same_units, 490U);
  EXPECT_LT(same_cells, 25U);
  // 2024-02-29 was a Thursday.
  const double leap_day = ReadDate("2024-02-29 13:59", style).value_or(0);
  EXPECT_EQ(LevelAt(DatePart::kMonth, leap_day), 1U);
  EXPECT_EQ(LevelAt(DatePart::kWeekday, leap_day), 3U);
  EXPECT_EQ(LevelAt(DatePart::kHour, leap_day), 13U);
}

}  // namespace
}  // namespace rbm::test
