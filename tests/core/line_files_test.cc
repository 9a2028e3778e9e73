#include "tests/support/expect.h"
#include "tests/support/files.h"
#include "tests/support/reference.h"
#include "tests/support/tables.h"

namespace rbm::test {
namespace {

class LineFiles : public testing::Test {
 protected:
  Matrix Read(std::string_view text, const ReadOptions& options = {}) const {
    return ReadNumbers(folder.Write("table", text), options);
  }
  TextTable Text(std::string_view text) const { return ReadText(folder.Write("table", text)); }

  const Folder folder;
};

TEST_F(LineFiles, LibsvmAsPeopleSaveIt) {
  for (const char* text : {"+1 1:0.5 3:-2\n-1\n0 2:1\n",
                           "# made by hand\n1,4 qid:7 3:-2\t1:.5 # note\r\n\r\n2 \r\n 2:1",
                           "1 0:0.5 2:-2\n1\n1 1:1\n"}) {
    EXPECT_EQ(Read(text), MatrixOf({{0.5F, 0, -2}, {0, 0, 0}, {0, 1, 0}})) << text;
  }
  EXPECT_EQ(TableReader(folder.Path("table")).shape().zero_based, true);
}

TEST_F(LineFiles, LibsvmIsReadAtTheModelsWidth) {
  EXPECT_EQ(Read("1 2:1\n", {.zero_based = false, .expected_columns = 4}),
            MatrixOf({{0, 1, 0, 0}}));
  EXPECT_EQ(Read("1 2:1\n", {.zero_based = true, .expected_columns = 4}), MatrixOf({{0, 0, 1, 0}}));
  EXPECT_REJECTED("line 2: the index 5 is past the model's 4",
                  Read("1 2:1\n1 5:1\n", {.zero_based = false, .expected_columns = 4}));
  EXPECT_REJECTED("start at 0", Read("1 0:1\n", {.zero_based = false, .expected_columns = 4}));
  EXPECT_REJECTED("line 2: \"3:\" is not index:value", Read("1 2:1\n1 3:"));
  EXPECT_REJECTED("index 2 twice", Read("1 2:1 2:3\n"));
  EXPECT_REJECTED("past the limit", Read("1 99999999999:1\n"));
}

TEST_F(LineFiles, FastaAsPeopleSaveIt) {
  const TextTable expected{
      {"id", "site1", "site2", "site3"}, {"one", "A", "-", "C"}, {"two", "W", "", "Y"}};
  for (const char* text :
       {">one\nA-C\n>two\nWXY\n",
        "\xef\xbb\xbf>>one first, best\r\na.\r\nc\r\n\r\n; note\r\n> two\r\nW ?Y"}) {
    EXPECT_EQ(Text(text), expected) << text;
  }
  EXPECT_REJECTED("line 3: the sequence has 2 sites, but the first has 3",
                  Text(">a\nACD\n>b\nAC\n"));
  EXPECT_REJECTED("has 3 sites, but the model has 2",
                  ReadText(folder.Write("table", ">a\nACD\n"), {.expected_columns = 3}));
  EXPECT_REJECTED("line 2, column 2: \"1\" is no residue", Text(">a\nA1\n"));
}

TEST_F(LineFiles, TablesThatOnlyLookLikeThemStayTables) {
  EXPECT_EQ(Text(">50K,1\n<=50K,0\n>50K,0\n").size(), 3U);
  EXPECT_EQ(Text("2024-01-01 12:30,5\n2024-01-02 12:31,6\n")[1][1], "6");
}

TEST_F(LineFiles, RandomSparseRowsAndAlignmentsSurvive) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    auto pick = [&, next = 0](size_t count) mutable {
      return RandomKey(seed).With(next++).bits() % count;
    };
    const char* line_end = std::array{"\n", "\r\n", "\r"}[pick(3)];
    Matrix table = RandomFloats(seed == 0 ? 5000 : 1 + pick(20), 1 + pick(30), seed);
    std::string libsvm;
    std::string fasta;
    TextTable sequences;
    for (size_t r = 0; r < table.rows(); ++r) {
      libsvm += std::to_string(pick(3));
      sequences.push_back({fmt::format("s{}", r)});
      fasta += ">" + sequences.back()[0] + line_end;
      for (size_t c = 0; c < table.cols(); ++c) {
        if (r + c != 0 && pick(3) != 0) table(r, c) = 0;
        if (table(r, c) != 0)
          libsvm += fmt::format("{}{}:{}", pick(2) == 0 ? " " : "\t ", c + 1, table(r, c));
        fasta +=
            sequences.back().emplace_back(1, "ACDE-"[pick(5)]) + (pick(9) == 0 ? line_end : "");
      }
      libsvm += line_end;
      fasta += line_end;
    }
    ASSERT_EQ(Read(libsvm, {.zero_based = false, .expected_columns = table.cols()}), table) << seed;
    const TextTable read = Text(fasta);
    ASSERT_EQ(TextTable(read.begin() + 1, read.end()), sequences) << seed;
  }
}

}  // namespace
}  // namespace rbm::test
