#include "core/model/model.h"
#include "core/table/decoding.h"
#include "core/table/inference/column_inference.h"
#include "tests/support/expect.h"
#include "tests/support/reference.h"
#include "tests/support/tables.h"

namespace rbm::test {
namespace {

using Words = std::vector<std::string>;

Columns InferFrom(const Words& names, const CellsView& cells, const ColumnOptions& rules = {},
                  size_t block = 2) {
  const auto scan = [&](const auto& visit) {
    ForEachBlock(cells.rows(), block,
                 [&](size_t first, size_t count) { visit(cells.Slice(first, count), first); });
  };
  return InferColumns({{cells.cols(), names}, cells.rows(), scan}, rules);
}

// Beside a binary column, so that there is always something to learn.
Column ColumnOf(const std::string& name, const Words& cells, const ColumnOptions& rules = {}) {
  TextTable table;
  for (const std::string& cell : cells) table.push_back({cell, "1"});
  return InferFrom({name, "other"}, CellsOf(table).view(), rules).list[0];
}

TEST(ColumnInference, FollowsTheDocumentedRules) {
  using enum ColumnType;
  const std::tuple<const char*, Words, ColumnType> cases[] = {
      {"x", {"0", "0.5", "1", ""}, kNumeric},
      {"x", {"1", "1", "1"}, kBinary},
      {"x", {"Yes", "no", "TRUE"}, kBinary},
      {"has_id", {"0", "1", "0"}, kBinary},
      {"x", {"0", "1", "1.5"}, kNumeric},
      {"x", {"-1", "1", "1"}, kNumeric},
      {"x", {"7", "7", "7"}, kNumeric},
      {"paid", {"10", "30", "20"}, kNumeric},
      {"PAID", {"10", "30", "20"}, kNumeric},
      {"rating", {"2", "1", "3"}, kNumeric},
      {"x", {"a", "b", "a"}, kCategorical},
      {"store_id", {"a", "b", "a"}, kCategorical},
      {"x", {"yes", "no", "maybe", "maybe"}, kCategorical},
      {"x", {"1", "2", "3", "4+", "4+"}, kCategorical},
      {"store_id", {"17", "52", "17", "52"}, kCategorical},
      {"zip", {"00501", "10001", "10001"}, kCategorical},
      {"x", {"2024-03-01", "2024-03-02", "2024-03-03"}, kDate},
      {"x", {"20240301", "20240302", "20240303"}, kDate},
      {"x", {"20240301", "20240302", "20240399"}, kNumeric},
      {"x", {"1.2.10", "1.3.11", "1.2.10"}, kCategorical},
      {"FID", {"100", "100", "100", "101"}, kId},
      {"x", {"a", "b", "c"}, kId},
      {"x", {"0", "1", "2"}, kId},
      {"x", {"101", "102", "103"}, kId},
      {"x", {"3", "1", "4", "10", "5", "9", "2", "6", "8", "7"}, kId},
      {"customerId", {"10", "30", "20"}, kId},
      {"Order ID", {"123456789012", "5", "5"}, kId},
      {"x", {"", "NA", "?"}, kIgnored},
  };
  for (const auto& [name, cells, type] : cases)
    EXPECT_EQ(ColumnOf(name, cells).type, type) << name << " " << cells[0] << " " << cells[2];
}

TEST(ColumnInference, FreeTextIsLeftOut) {
  Words remarks{"same"};
  for (int i = 0; i < 50; ++i) remarks.push_back(fmt::format("remark {}", i));
  remarks.emplace_back("same");
  EXPECT_EQ(ColumnOf("x", remarks).type, ColumnType::kIgnored);
}

TEST(ColumnInference, RareValuesArePooled) {
  Words cells;
  for (int i = 0; i < 400; ++i)
    cells.push_back(i % 4 != 0 ? fmt::format("town {}", i % 3)
                               : fmt::format("p{}@example.org", i / 12));
  const Column column = ColumnOf("x", cells);
  EXPECT_EQ(column.categories, (Words{"town 0", "town 1", "town 2", "(other)"}));
  EXPECT_EQ(column.pooled_values, 34U);
  const Columns columns{{column}};
  EXPECT_EQ(RowEncoder(columns, 4, {1}).Encode(CellsOf({{"new"}}).view(), 0).At(0, 3), 1);
}

TEST(ColumnInference, CommonValuesAreFoundAfterManyRareOnes) {
  Words cells;
  for (int i = 0; i < 10'000; ++i) cells.push_back(i < 9000 ? fmt::format("r{}", i) : "late");
  EXPECT_EQ(ColumnOf("x", cells).categories, (Words{"late", "(other)"}));
}

TEST(ColumnInference, FractionsAreChancesOnlyInAMatrixThatLeansToTheEnds) {
  Matrix rows = RandomFloats(200, 4);
  const auto is_binary = [&](const Words& names) {
    return InferFrom(names, {rows.view()}).binary();
  };
  EXPECT_FALSE(is_binary({}));
  for (size_t r = 0; r < rows.rows(); ++r) {
    for (float& value : rows.row(r)) value = std::clamp(4 * value - 1.5F, 0.0F, 1.0F);
  }
  EXPECT_TRUE(is_binary({}));
  EXPECT_FALSE(is_binary({"a", "b", "c", "d"}));
}

TEST(ColumnInference, AnEmbeddingKeepsGaussianUnits) {
  Matrix rows = RandomFloats(50, 64);
  for (size_t r = 0; r < rows.rows(); ++r) {
    for (float& value : rows.row(r)) value -= 0.5F;
  }
  EXPECT_EQ(InferFrom({}, {rows.view()}).list[0].type, ColumnType::kGaussian);
  EXPECT_EQ(InferFrom({}, {rows.view().Columns(0, 20)}).list[0].type, ColumnType::kNumeric);
}

TEST(ColumnInference, KeepsStatisticsAccurateFarFromZero) {
  const Column column = ColumnOf("x", {"1700000001", "1700000005", "", "1700000001", "1700000005"},
                                 {.types = {{"x", ColumnType::kGaussian}}});
  EXPECT_EQ(column.mean, 1'700'000'003);
  EXPECT_EQ(column.deviation, 2);
}

TEST(ColumnInference, RarelyRatedItemsShareTheScaleOfTheOthers) {
  const Columns columns =
      InferFrom({}, CellsOf({{"5", "1", ""}, {"2", "", ""}, {"4", "", ""}}).view(),
                {.absent_is_missing = true});
  EXPECT_EQ(columns.list[1].type, ColumnType::kGaussian);
  EXPECT_EQ(columns.list[1].mean, 2.5);
  EXPECT_GT(columns.list[1].deviation, 1);
  EXPECT_EQ(columns.list[2].mean, 3);
}

TEST(ColumnInference, OptionsOverrideIt) {
  const Words codes{"10", "9", "9.0", "007"};
  EXPECT_EQ(ColumnOf("x", codes, {.types = {{"x", ColumnType::kCategorical}}}).categories,
            (Words{"007", "9", "10"}));
  EXPECT_EQ(
      ColumnOf("x", codes, {.types = {{"1", ColumnType::kIgnored}, {"*", ColumnType::kGaussian}}})
          .type,
      ColumnType::kIgnored);
  EXPECT_EQ(ColumnOf("x", codes, {.scale = 10}).type, ColumnType::kBinary);
  EXPECT_REJECTED("no column \"y\"", ColumnOf("x", codes, {.types = {{"y", ColumnType::kId}}}));
}

TEST(ColumnInference, RefusesWhatItCannotSettle) {
  EXPECT_REJECTED("row 3, column 1 (\"x\"): \"1o\" stands in a column of numbers",
                  ColumnOf("x", {"1.5", "2", "1o", "4"}));
  EXPECT_REJECTED("both called", ColumnOf("other", {"1"}));
  EXPECT_REJECTED("no column can be learned from", InferFrom({}, CellsOf({{"a"}, {"b"}}).view()));
}

TEST(ColumnInference, IsTheSameForAnyBlocksAndEncoding) {
  Matrix table = RandomFloats(50, 3);
  std::vector<uint32_t> offsets{0};
  std::vector<uint32_t> indices;
  std::vector<float> values;
  for (size_t r = 0; r < 50; ++r) {
    for (uint32_t c = 0; c < 3; ++c) {
      table(r, c) = table(r, c) < 0.5 ? 0 : table(r, c) * static_cast<float>(c * 77 + 1);
      if (table(r, c) == 0) continue;
      indices.push_back(c);
      values.push_back(table(r, c));
    }
    offsets.push_back(indices.size());
  }
  const Columns whole = InferFrom({}, {table.view()}, {}, 50);
  EXPECT_EQ(InferFrom({}, {table.view()}, {}, 7), whole);
  const CellsView sparse{.sparse = {3, offsets, indices, values}};
  EXPECT_EQ(InferFrom({}, sparse), whole);
  EXPECT_GT(InferFrom({}, sparse, {.absent_is_missing = true}).list[1].mean, 39);

  // Sparse rows also give the same features, without becoming dense.
  const Columns gaussian = InferFrom({}, sparse, {.types = {{"*", ColumnType::kGaussian}}});
  const Rbm rbm = RandomRbm(LayerOf(gaussian, 3), UniformLayer(UnitType::kBinary, 5), 1);
  RowEncoder encoder(gaussian, 3, {3});
  Matrix from_dense(40, 5);
  Matrix from_sparse(40, 5);
  Infer(rbm, Side::kHidden, encoder.Encode({table.view().Slice(10, 40)}, 0),
        {.means = from_dense.view()});
  const SparseView units = encoder.EncodeSparse(sparse.Slice(10, 40), 0);
  InferFromSparse(rbm, units, encoder.background(), {.means = from_sparse.view()});
  EXPECT_LT(LargestDifference(from_dense.view(), from_sparse.view()), 1e-5);
}

class Encoding : public testing::Test {
 protected:
  Matrix Encode(const TableHead& head, const TextTable& table) const {
    return ToMatrix(RowEncoder(columns, 5, head).Encode(CellsOf(table).view(), 10));
  }

  const Columns columns{{{"id", ColumnType::kId},
                         {"on"},
                         {"size", ColumnType::kGaussian, {}, 10, 2},
                         {"kind", ColumnType::kCategorical, {"7", "a", "b"}}},
                        4};
  const Matrix units = MatrixOf({{0.25F, 1.5F, 0, 0, 1}});
};

TEST_F(Encoding, ColumnsAreMatchedByNameOrElseByPlace) {
  EXPECT_EQ(Encode({4, {"KIND", "note", "size", "on"}}, {{"b", "hello", "13", "1"}}), units);
  EXPECT_EQ(Encode({4}, {{"x1", "1", "13", "b"}}), units);
  EXPECT_EQ(Encode({3}, {{"1", "13", "b"}}), units);
  EXPECT_REJECTED("lack the model's column \"size\"", Encode({2, {"on", "kind"}}, {{"1", "a"}}));
  EXPECT_REJECTED("both called \"on\"",
                  Encode({4, {"on", "on", "size", "kind"}}, {{"1", "1", "1", "a"}}));
}

TEST_F(Encoding, DecodingGivesTheCellsBack) {
  const TextTable table{{"1", "13", "b"}, {"4", "-2.5", "7"}};
  TextTable decoded;
  AppendLabels(DecodeRows(columns, Encode({3}, table).view()).view(), decoded);
  EXPECT_EQ(decoded, table);
}

TEST_F(Encoding, MissingAndUnseenCellsAreNeverZero) {
  const Matrix holes = Encode({3, {}, true}, {{"", "NA", "z"}});
  EXPECT_TRUE(std::ranges::all_of(holes.row(0), [](float unit) { return std::isnan(unit); }));
  EXPECT_REJECTED("row 11, column 3: \"z\" was no category", Encode({3}, {{"1", "1", "z"}}));
  EXPECT_REJECTED("row 11, column 1: 5 is outside [0, 4]", Encode({3}, {{"5", "1", "a"}}));
  EXPECT_REJECTED("too far", Encode({3}, {{"1", "1e30", "a"}}));
}

TEST_F(Encoding, YesIsCertainOnAnyScale) { EXPECT_EQ(Encode({3}, {{"yes", "13", "b"}})(0, 0), 1); }

TEST(GaussianEncoding, KeepsTheDigitsThatAFloatLacks) {
  const Columns columns{{{"time", ColumnType::kGaussian, {}, 1'700'000'030, 16}}};
  const Matrix units =
      ToMatrix(RowEncoder(columns, 1, {1}).Encode(CellsOf({{"1700000007"}}).view(), 0));
  EXPECT_EQ(DecodeRows(columns, units.view()).view().At(0, 0).Label(), "1700000007");
}

TEST(BinaryEncoding, ScalesPackedRowsToo) {
  const Columns columns{.scale = 4};
  EXPECT_EQ(RowEncoder(columns, 2, {2}).Encode({RandomBits(1, 2, 1).view()}, 0).At(0, 1), 0.25F);
}

}  // namespace
}  // namespace rbm::test
