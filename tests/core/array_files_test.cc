#include "tests/support/expect.h"
#include "tests/support/files.h"
#include "tests/support/reference.h"
#include "tests/support/tables.h"

namespace rbm::test {
namespace {

using namespace std::string_literals;

std::string Npy(const char* type, const char* shape, std::string_view data, bool fortran = false) {
  const std::string header = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n",
                                         type, fortran ? "True" : "False", shape);
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + std::string(data);
}

class ArrayFiles : public testing::Test {
 protected:
  Matrix Read(std::string_view bytes, const ReadOptions& options = {}) const {
    return ReadNumbers(folder.Write("table", bytes), options);
  }
  const Folder folder;
};

TEST_F(ArrayFiles, NpyOfEveryKindOfNumber) {
  EXPECT_EQ(Read(Npy("|b1", "(1, 2)", "\1\0"s)), MatrixOf({{1, 0}}));
  EXPECT_EQ(Read(Npy("|u1", "(1, 2)", "\xff\2")), MatrixOf({{255, 2}}));
  EXPECT_EQ(Read(Npy("|i1", "(1, 2)", "\xff\2")), MatrixOf({{-1, 2}}));
  EXPECT_EQ(Read(Npy(">i2", "(1, 2)", "\1\0\xff\xfe"s)), MatrixOf({{256, -2}}));
  EXPECT_EQ(Read(Npy("<f2", "(1, 2)", "\0\x38\0\xc0"s)), MatrixOf({{0.5F, -2}}));
  EXPECT_EQ(Read(Npy(">f4", "(1, 1)", "\x3e\x80\0\0"s)), MatrixOf({{0.25F}}));
  EXPECT_EQ(Read(Npy("<i8", "(1L, 2L)", BytesOf(std::vector<int64_t>{-3, 4}))),
            MatrixOf({{-3, 4}}));
  EXPECT_EQ(Read(Npy("<f8", "(1, 2)", BytesOf(std::vector<double>{0.1, 1}))),
            MatrixOf({{0.1F, 1}}));
}

TEST_F(ArrayFiles, ImagesAreFlattenedAlikeInBothLayouts) {
  const Matrix expected = MatrixOf({{1, 2, 3, 4, 5, 6}, {7, 8, 9, 10, 11, 12}});
  EXPECT_EQ(Read(Npy("|u1", "(2, 2, 3)", "\1\2\3\4\5\6\7\10\11\12\13\14")), expected);
  EXPECT_EQ(Read(Npy("|u1", "(2, 2, 3)", "\1\7\4\12\2\10\5\13\3\11\6\14", true)), expected);
  EXPECT_EQ(TableReader(folder.Path("table")).shape().image, (ImageShape{2, 3}));
}

TEST_F(ArrayFiles, OneDimensionIsARowOnlyAtTheExpectedWidth) {
  EXPECT_EQ(Read(Npy("|u1", "(2,)", "\1\2")), MatrixOf({{1}, {2}}));
  EXPECT_EQ(Read(Npy("|u1", "(2,)", "\1\2"), {.expected_columns = 2}), MatrixOf({{1, 2}}));
}

TEST_F(ArrayFiles, IdxImagesAreScaledButLabelsAreNot) {
  const std::string images = "\0\0\x08\3\0\0\0\1\0\0\0\1\0\0\0\2\xff\x33"s;
  EXPECT_EQ(ReadNumbers(folder.WriteGzipped("images.gz", images)), MatrixOf({{1, 0.2F}}));
  EXPECT_EQ(Read(images, {.raw_image_bytes = true}), MatrixOf({{255, 51}}));
  EXPECT_EQ(Read("\0\0\x08\1\0\0\0\2\7\3"s), MatrixOf({{7}, {3}}));
}

TEST_F(ArrayFiles, BadArraysAreRefusedWithTheReason) {
  EXPECT_REJECTED("table: the array holds pickled", Read(Npy("|O", "(1, 1)", "")));
  EXPECT_REJECTED("complex", Read(Npy("<c8", "(1, 1)", "12345678")));
  EXPECT_REJECTED("cut short", Read(Npy("|u1", "(2, 2)", "123")));
  EXPECT_REJECTED("cut short", Read(Npy("|u1", "(99999999999, 2)", "123", true)));
  EXPECT_REJECTED("past the array's end", Read(Npy("|u1", "(1, 2)", "123")));
  EXPECT_REJECTED("no rows", Read(Npy("|u1", "(0, 2)", "")));
  EXPECT_REJECTED("past the limit", Read(Npy("|u1", "(1, 4294967296, 4294967296)", "")));
  EXPECT_REJECTED("zip archive", Read("PK\3\4 and so on"));
  EXPECT_REJECTED("No such file", ReadNumbers(folder.Path("absent")));
  EXPECT_REJECTED("Is a directory", ReadNumbers(folder.Path()));
}

TEST_F(ArrayFiles, AGzippedFileThatIsCutShortIsNeverAShorterTable) {
  WriteTable(folder.Path("rows.csv"), RandomFloats(40, 3));
  folder.WriteGzipped("rows.gz", folder.Read("rows.csv"));
  const std::string whole = folder.Read("rows.gz");
  for (size_t size = 2; size < whole.size(); size += 7)
    EXPECT_REJECTED("gzip", Read(whole.substr(0, size)));
}

TEST_F(ArrayFiles, RandomArraysSurviveAnyTypeOrderAndLayout) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    auto pick = [&, next = 0](size_t count) mutable {
      return RandomKey(seed).With(next++).bits() % count;
    };
    const size_t rows = 1 + pick(20);
    const size_t cols = 1 + pick(6);
    const size_t bytes = size_t{1} << pick(4);
    const bool big_endian = pick(2) == 0;
    const bool fortran = pick(2) == 0;
    Matrix table(rows, cols);
    std::string data(rows * cols * bytes, '\0');
    for (size_t cell = 0; cell < rows * cols; ++cell) {
      const size_t value = pick(128);
      (fortran ? table(cell % rows, cell / rows) : table(cell / cols, cell % cols)) =
          static_cast<float>(value);
      data[cell * bytes + (big_endian ? bytes - 1 : 0)] = static_cast<char>(value);
    }
    const std::string type = fmt::format("{}{}{}", big_endian ? '>' : '<', "iu"[pick(2)], bytes);
    const std::string file =
        Npy(type.c_str(), fmt::format("({}, {})", rows, cols).c_str(), data, fortran);
    ASSERT_EQ(Read(file), table) << seed;
    EXPECT_REJECTED("cut short", Read(file.substr(0, file.size() - 1 - pick(data.size()))));
  }
}

TEST_F(ArrayFiles, WrittenTablesReadBackExactly) {
  const Matrix rows = RandomFloats(30, 5);
  EXPECT_EQ(ReadNumbers(WriteTable(folder.Path("rows.npy"), rows)), rows);
  EXPECT_EQ(ReadNumbers(WriteTable(folder.Path("rows.CSV"), rows)), rows);
  EXPECT_TRUE(
      folder.Read("rows.npy")
          .starts_with(
              "\x93NUMPY\1\0\x76\0{'descr': '<f4', 'fortran_order': False, 'shape': (30, 5), }"s));
}

}  // namespace
}  // namespace rbm::test
