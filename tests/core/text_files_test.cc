
#include <fmt/ranges.h>

#include "tests/support/expect.h"
#include "tests/support/files.h"
#include "tests/support/reference.h"
#include "tests/support/tables.h"

namespace rbm::test {
namespace {

using namespace std::string_literals;
using Names = std::vector<std::string>;

class TextFiles : public testing::Test {
 protected:
  Matrix Read(std::string_view text, const ReadOptions& options = {}) const {
    return ReadNumbers(folder.Write("table.csv", text), options);
  }
  Names LastNames() const { return TableReader(folder.Path("table.csv")).shape().names; }

  const Folder folder;
  const Matrix clean = MatrixOf({{1, 0.5F, 0}, {0, 0.25F, 1}});
};

TEST_F(TextFiles, WithoutNamesAsPeopleSaveThem) {
  for (const char* text : {
           "1,0.5,0\n0,0.25,1\n",
           "1,0.5,0\r\n0,0.25,1",
           "1,0.5,0\r0,0.25,1\r",
           "\357\273\2771,0.5,0\n0,0.25,1\n",
           "1;0,5;0\n0;0,25;1\n",
           "1\t0,5\t0\n0\t0,25\t1\n",
           "1|.5|0\n0|.25|1\n",
           "  1   0.5  0 \n  0  0.25  1\n",
           "1 0,5 0\n0 0,25 1\n",
           " 1 , 0.5 , 0 \n0,\t0.25,1\n",
           "\"1\",\"0,5\",\"0\"\n\"0\",\"0,25\",\"1\"\n",
           "TRUE,5e-1,no\nFalse,+2.5E-01,Yes\n",
           "\n1,0.5,0\n,,\n\n0,0.25,1\n , ,\n",
           "1,0.5,0,\n0,0.25,1,\n",
           "Results\n1,0.5,0\n0,0.25,1\n",
           "1 0.5\t0\n0\t0.25  1\n",
           "# from the lab\n1,0.5,0\n## second day, morning, rain\n0,0.25,1\n",
       }) {
    EXPECT_EQ(Read(text), clean) << text;
    EXPECT_EQ(LastNames(), Names{}) << text;
  }
}

TEST_F(TextFiles, ColumnNumbersAreNames) {
  for (const char* text : {"2,0,1\n1,0.5,0\n0,0.25,1\n", ",2,0,1\n0,1,0.5,0\n1,0,0.25,1\n"}) {
    EXPECT_EQ(Read(text), clean) << text;
    EXPECT_EQ(LastNames(), (Names{"2", "0", "1"})) << text;
  }
  EXPECT_EQ(Read("2,0,1\n0,1,2\n2,1,0\n").rows(), 3U);
}

TEST_F(TextFiles, RowsThatOnlyHappenToAddUpAreKept) {
  for (const char* text : {"0,0\n5,5\n0,0\n5,5\n", "1\n2\n3\n6\n", "1,4\n2,4\n3,4\n6,4\n"})
    EXPECT_EQ(Read(text).rows(), 4U) << text;
}

TEST_F(TextFiles, WithNamesAsPeopleSaveThem) {
  for (const char* text : {
           "a,b b,c\n1,0.5,0\n0,0.25,1\n",
           "a;b b;c\n1;0,5;0\n0;0,25;1\n",
           "a \"b b\" c\n1 0.5 0\n0 0.25 1\n",
           "sep=;\na;b b;c\n1;0,5;0\n0;0,25;1\n",
           "Survey of 2024, first wave\n\na,b b,c\n1,0.5,0\n0,0.25,1\n",
           "Survey; first wave\na,b b,c\n1,0.5,0\n0,0.25,1\n",
           "Survey,,\n,,\na,b b,c\n1,0.5,0\n0,0.25,1\n",
           "Exported,2024-05-01,\na,b b,c\n1,0.5,0\n0,0.25,1\n",
           "# a,b b,c\n1,0.5,0\n0,0.25,1\n",
           "a \"b b\" c\n\"1\" 1 0.5 0\n\"2\" 0 0.25 1\n",
           "a,b b,c\n1,50%,0\na,b b,c\n0,25 %,1\n",
           "{\"a\":1,\"b b\":0.5,\"c\":false}\n{\"c\":1,\"b b\":\"0.25\",\"a\":0}",
           ",a,b b,c\nx,1,0.5,0\ny,0,0.25,1\n",
           "a,b b,c,,\n1,0.5,0,,\n0,0.25,1,,\n",
       }) {
    EXPECT_EQ(Read(text), clean) << text;
    EXPECT_EQ(LastNames(), (Names{"a", "b b", "c"})) << text;
  }
}

TEST_F(TextFiles, OneRowOrOneColumn) {
  EXPECT_EQ(Read("0,1"), MatrixOf({{0, 1}}));
  EXPECT_EQ(Read("1\n0\n"), MatrixOf({{1}, {0}}));
  EXPECT_EQ(Read("is on\n1\n0\n"), MatrixOf({{1}, {0}}));
  EXPECT_EQ(LastNames(), Names{"is on"});
}

TEST_F(TextFiles, AnAmbiguityNamesTheOptionThatSettlesIt) {
  EXPECT_REJECTED("decimal mark", Read("1,250;1\n"));
  EXPECT_EQ(Read("1,250;1\n", {.decimal_mark = ','}), MatrixOf({{1.25F, 1}}));
  EXPECT_EQ(Read("1,250;0.5\n"), MatrixOf({{1250, 0.5F}}));
  EXPECT_EQ(Read("1.250;0,5\n"), MatrixOf({{1250, 0.5F}}));
  EXPECT_EQ(Read("1 250,5;1\u202f000\u202f000\n"), MatrixOf({{1250.5F, 1e6F}}));
  EXPECT_REJECTED("whether there is a header", Read("0,1,2\n3,4,5\n"));
  EXPECT_EQ(Read("0,1,2\n3,4,5\n", {.header = false}).rows(), 2U);
  EXPECT_EQ(Read("0,1,2\n3,4,5\n", {.header = true}).rows(), 1U);
}

TEST_F(TextFiles, ADecimalMarkThatShowsLateIsNotGuessedEarly) {
  std::string whole_numbers;
  for (int row = 0; row < 100'000; ++row) whole_numbers += "1;0\n";
  EXPECT_EQ(Read(whole_numbers + "0,5;1,250\n")(100'000, 1), 1.25F);
  EXPECT_REJECTED("line 100001: \"1,250\" may have", Read(whole_numbers + "0;1,250\n"));
  EXPECT_REJECTED("decimal mark", Read("1.250;1\n"));
  EXPECT_EQ(Read("1.250,1\n"), MatrixOf({{1.25F, 1}}));
}

TEST_F(TextFiles, OtherEncodingsMustBeNamed) {
  EXPECT_REJECTED("line 1 is not UTF-8", Read("gr\xf6\xdf"
                                              "e\n1\n"));
  EXPECT_EQ(TableReader(folder.Path("table.csv"), {.encoding = "latin1"}).shape().names,
            Names{"größe"});
  const std::string wide =
      "\xff\xfe"
      "1\0,\0"
      "0\0"s;
  EXPECT_REJECTED("name its encoding", Read(wide));
  EXPECT_EQ(Read(wide, {.encoding = "UTF-16"}), MatrixOf({{1, 0}}));
}

TEST_F(TextFiles, ErrorsNameTheFileTheLineAndTheColumn) {
  EXPECT_REJECTED("table.csv: line 4 has 2 cells", Read("1,0,1\r\n\r\n0,0,1\r\n1,1\r\n0,0,0\r\n"));
  EXPECT_REJECTED("line 1 has 2 cells", Read("1,1\n1,0,1\n0,0,1\n"));
  EXPECT_REJECTED("line 5 has 3 cells", Read("a,\"b\nb\"\n1,0\n1,1\n1,1,1\n"));
  EXPECT_REJECTED("line 2, column 2: the quote is never closed", Read("1,0\n1,\"0\n1,1\n"));
  EXPECT_REJECTED("no rows", Read("a,b\n"));
  EXPECT_REJECTED("no rows", Read(""));
}

TEST_F(TextFiles, ATypoInTheFirstRowDoesNotMakeItAHeader) {
  EXPECT_REJECTED("line 1", Read("1,o,1\n0,1,0\n1,1,0\n"));
}

TEST_F(TextFiles, NamesAreWrittenAsTextAndReadBackAsTheyWere) {
  const Names names{"=cmd()", "a,\"b\"", "'-x"};
  EXPECT_EQ(ReadNumbers(WriteTable(folder.Path("table.csv"), clean, {names})), clean);
  EXPECT_TRUE(folder.Read("table.csv").starts_with("'=cmd(),"));
  EXPECT_EQ(LastNames(), names);
}

TEST_F(TextFiles, TextAndHolesAsPeopleSaveThem) {
  const TextTable expected{
      {"city", "size", "tags"}, {"New York", "1.5", "a;b"}, {"Rome", "", "c"}, {"", "2000", "c"}};
  for (const char* text : {
           "city,size,tags\nNew York,1.5,a;b\nRome,,c\n,2000,c\n",
           "city,size,tags\nNew York,1.5,a;b\nRome,NA,c\nn/a,\"2,000\",c\n",
           "Cities\ncity;size;tags\n New York ;1,5;\"a;b\"\nRome;NaN;c\n;;\n;2.000;c\n",
           "Year,2024\ncity,size,tags\nNew York,1.5,a;b\nRome,-999,c\n?,2e3,c\n",
       }) {
    EXPECT_EQ(ReadText(folder.Write("table.csv", text), {.missing_words = {"-999"}}), expected)
        << text;
  }
}

TEST_F(TextFiles, TablesOfTextAloneKeepEveryRow) {
  for (const TextTable& table :
       std::vector<TextTable>{{{"x", "", "n"}, {"x", "s", "y"}, {"b", "s", "n"}},
                              {{"shape", "colour"}, {"x", "s"}, {"b", "s"}},
                              {{"al", "007", "12345678901"}, {"bo", "1", "yes"}}}) {
    std::string text;
    for (const auto& row : table) text += fmt::format("{}\n", fmt::join(row, ","));
    EXPECT_EQ(ReadText(folder.Write("table.csv", text)), table) << text;
  }
  EXPECT_EQ(LastNames(), Names{});
  EXPECT_REJECTED("line 1 has 2 cells",
                  ReadText(folder.Write("table.csv", "al,3\nbo,4,x\ncy,5,x\n")));
}

TEST_F(TextFiles, TheModelsNamesShowWhichLineIsTheHeader) {
  const std::string path =
      folder.Write("table.csv", "Survey,first wave\nShape,colour\nshape,red\n");
  EXPECT_EQ(ReadText(path, {.expected_names = {"shape", "colour"}}),
            (TextTable{{"Shape", "colour"}, {"shape", "red"}}));
}

TEST_F(TextFiles, NoRowIsTakenForATitleOrAHeader) {
  const auto rows = [&](const char* text, const ReadOptions& options = {}) {
    return TableReader(folder.Write("table.csv", text), options).Read(100).rows();
  };
  EXPECT_EQ(rows("Oslo,,\nOslo,,\nRome,30,1\n"), 3U);
  EXPECT_EQ(rows("Oslo,,\nRome,red,big\n", {.header = false}), 2U);
  EXPECT_EQ(rows("red,big\nblue,small\n", {.known_categories = {"red", "big"}}), 2U);
  EXPECT_EQ(rows("Survey,,\na,b,c\nx,y,z\nx,y,z\n"), 2U);
  EXPECT_EQ(rows("smoker,sex,town,job\nsmoker,f,a,b\nnever,f,a,b\nsmoker,m,a,b\n"), 3U);
}

TEST_F(TextFiles, AHeaderOfYearsIsNoRow) {
  std::string text = "region,2020,2021\n";
  for (int row = 0; row < 12; ++row) text += fmt::format("north,{},{}\n", row % 3, row % 5);
  const std::string path = folder.Write("table.csv", text);
  EXPECT_REJECTED("whether there is a header", ReadText(path));
  EXPECT_EQ(TableReader(path, {.expected_names = {"region", "2020", "2021"}}).Read(100).rows(),
            12U);
}

TEST_F(TextFiles, AnAddressDoesNotChangeTheDecimalMark) {
  EXPECT_EQ(ReadText(folder.Write("table.csv", "ip,delay\n192.168.100.100,1.100\n"))[1],
            (Names{"192.168.100.100", "1.1"}));
}

TEST_F(TextFiles, StrayQuotesDoNotSwallowRows) {
  EXPECT_REJECTED(
      "line 2, column 2: a quote opens",
      ReadText(folder.Write("table.csv", "a,b,c\n1,\"big tv,2\n3,lamp,4\n5,tv 32\",6\n7,x,8\n")));
}

TEST_F(TextFiles, EachRowKnowsItsLine) {
  TableReader reader(folder.Write("table.csv", "a,b\n1,2\n\n3,\"x\ny\"\n4,5\n6,7\n\n\n8,9\n"));
  ASSERT_EQ(reader.Read(100).rows(), 5U);
  for (size_t row = 0; const size_t line : {2, 4, 6, 7, 10}) EXPECT_EQ(reader.LineOf(row++), line);
}

TEST_F(TextFiles, RandomTablesSurviveRandomDialects) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    auto pick = [&, next = 0](size_t count) mutable {
      return RandomKey(seed).With(next++).bits() % count;
    };
    const Matrix table = RandomFloats(seed == 0 ? 30'000 : 2 + pick(20), 2 + pick(5), seed);
    const char delimiter = ",;\t "[pick(4)];
    const bool decimal_comma = delimiter != ',' && pick(2) == 0;
    const char* quote = pick(3) == 0 ? "\"" : "";
    const char* line_end = pick(2) == 0 ? "\r\n" : "\n";
    std::string text = pick(2) == 0 ? "\xef\xbb\xbf" : "";
    for (size_t r = pick(2); r <= table.rows(); ++r) {
      for (size_t c = 0; c < table.cols(); ++c) {
        std::string cell = r == 0 ? fmt::format("naïve{}", c) : fmt::format("{}", table(r - 1, c));
        if (decimal_comma) std::ranges::replace(cell, '.', ',');
        text += fmt::format("{0}{1}{0}{2}", quote, cell,
                            c + 1 < table.cols() ? std::string(1, delimiter) : line_end);
      }
      if (pick(10) == 0) text += line_end;
    }
    ASSERT_EQ(Read(text), table) << seed;
  }
}

}  // namespace
}  // namespace rbm::test
