// The public header.

#include "core/kinds/kind.h"
#include "core/rbm.h"
#include "tests/support/expect.h"
#include "tests/support/files.h"

namespace rbm::test {
namespace {

// Dogs are large and go for walks, and cats are neither.
std::string Pets() {
  std::string text = "pet,walks,size\n";
  for (int pair = 0; pair < 100; ++pair) text += "dog,yes,large\ncat,no,small\n";
  return text;
}

std::string LabelAt(const Cells& cells, size_t row, size_t column) {
  return cells.view().At(row, column).Label();
}

TEST(TableModel, EveryKindFitsAFileImputesAndSurvivesItsOwn) {
  const Folder folder;
  const Table rows = ReadTable(folder.Write("pets.csv", Pets()));
  const Table holes =
      ReadTable(folder.Write("holes.csv", "size,pet,walks\nlarge,,yes\nsmall,,no\n"));
  for (const Kind* kind : AllKinds()) {
    if (kind->name == "ratings" || kind->shares_filters) continue;
    SCOPED_TRACE(kind->name);
    const TableModel model = TableModel::Fit(
        rows, {.kind = std::string(kind->name), .epochs = 150, .learning_rate = 0.03F});
    const Matrix features = model.Features(rows);
    EXPECT_GT(LargestDifference(features.view().Slice(0, 1), features.view().Slice(1, 1)), 0.1);
    const Cells filled = model.Impute(holes);
    EXPECT_EQ(LabelAt(filled, 0, 1), "dog");
    EXPECT_EQ(LabelAt(filled, 1, 1), "cat");
    model.Save(folder.Path("pets.safetensors"));
    EXPECT_EQ(TableModel::Load(folder.Path("pets.safetensors")).Features(rows), features);
  }
}

TEST(TableModel, PredictsAndSamples) {
  const Folder folder;
  const Table rows = ReadTable(folder.Write("pets.csv", Pets()));
  const TableModel model =
      TableModel::Fit(rows, {.epochs = 150, .learning_rate = 0.03F}, {.label_column = "size"});
  const std::vector<std::string> sizes = model.Predict(rows);
  EXPECT_EQ(sizes[0], "large");
  EXPECT_EQ(sizes[199], "small");
  const Cells samples = model.Sample(100);
  size_t fitting = 0;
  for (size_t r = 0; r < 100; ++r)
    fitting += (LabelAt(samples, r, 0) == "dog") == (LabelAt(samples, r, 1) == "yes") ? 1 : 0;
  EXPECT_GT(fitting, 90U);
}

TEST(TableModel, AnUpdateLearnsFromRowsInMemory) {
  Matrix rows(20'000, 2);
  for (size_t r = 0; r < rows.rows(); ++r) rows(r, 0) = rows(r, 1) = static_cast<float>(r % 2);
  const Matrix hole = MatrixOf({{1, NAN}});
  const auto guess = [&](const TableModel& model) {
    return model.Impute(TableOf({hole.view()})).view().numbers.At(0, 1);
  };
  const TableModel start = TableModel::Fit(TableOf({rows.view().Slice(0, 10)}), {.epochs = 1});
  EXPECT_NEAR(guess(start), 0.5, 0.1);
  EXPECT_GT(guess(start.Update(TableOf({rows.view()}), {.learning_rate = 0.1F})), 0.9);
}

TEST(TableModel, AnErrorAboutACellNamesItsLine) {
  const Folder folder;
  const TableModel model =
      TableModel::Fit(ReadTable(folder.Write("pets.csv", Pets())), {.epochs = 1});
  const Table later =
      ReadTable(folder.Write("later.csv", "pet,walks,size\ndog,no,small\nowl,no,small\n"));
  EXPECT_REJECTED("later.csv: line 3, column 1", model.Features(later));
}

}  // namespace
}  // namespace rbm::test
