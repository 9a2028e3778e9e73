#include <numbers>

#include "tests/e2e/harness.h"
#include "tests/support/tables.h"

namespace rbm::test {
namespace {

// Two kinds of customer, with a tenth of the cells missing.
std::string Customers(size_t count) {
  std::string text = "id,age,city,member\n";
  for (size_t r = 0; r < count; ++r) {
    const RandomKey key(r);
    const bool old = key.With(0).Uniform() < 0.5;
    const std::string cells[] = {fmt::format("{:.1f}", (old ? 60 : 30) + 3 * key.With(1).Normal()),
                                 old ? "=Rome" : "Oslo", old ? "yes" : "no"};
    text += fmt::format("c{}", r);
    for (size_t c = 0; c < 3; ++c) text += "," + (key.With(2 + c).Uniform() < 0.1 ? "" : cells[c]);
    text += "\n";
  }
  return text;
}

class Tables : public Service {
 protected:
  nlohmann::json TrainCustomers(const char* name = "m") const {
    return Rbm({"train", name, folder.Write("customers.csv", Customers(600)), "--seed", "1"});
  }

  // Runs a command on a file with this text, and reads what it wrote.
  TextTable Run(Words command, std::string_view text) const {
    command.insert(command.end(), {folder.Write("in.csv", text), "-o", folder.Path("out.csv")});
    Rbm(command);
    return ReadText(folder.Path("out.csv"));
  }
};

TEST_F(Tables, ASpreadsheetJustWorksAndComesBackInItsOwnTerms) {
  const nlohmann::json columns = TrainCustomers()["columns"]["list"];
  for (size_t c = 0; const char* type : {"id", "numeric", "categorical", "binary"})
    EXPECT_EQ(columns[c++]["type"], type);
  Restart();

  const TextTable restored =
      Run({"reconstruct", "m", "--keep", "id"}, "member;city;id;age\nyes;=Rome;007;61,5\n");
  EXPECT_EQ(restored[0], (Words{"id", "age", "city", "member"}));
  EXPECT_EQ(restored[1][0], "007");
  EXPECT_NEAR(std::stod(restored[1][1]), 60, 4);
  EXPECT_CONTAINS(folder.Read("out.csv"), ",'=Rome,");

  Rbm({"sample", "m", "-n", "200", "--seed", "1", "-o", folder.Path("out.csv")});
  const TextTable samples = ReadText(folder.Path("out.csv"));
  EXPECT_GT(std::count_if(
                samples.begin() + 1, samples.end(),
                [](const Words& row) { return (std::stod(row[0]) > 45) == (row[1] == "=Rome"); }),
            190);
  EXPECT_CONTAINS(RbmError({"sample", "m", "-n", "1", "-o", folder.Path("out.npy")}), ".csv");
  Rbm({"report", "m", "-o", folder.Path("m.html")});
  EXPECT_CONTAINS(folder.Read("m.html"), "<td>Oslo</td>");
}

TEST_F(Tables, ImputingFillsTheHolesAndLeavesTheRestAsItWas) {
  TrainCustomers();
  const std::string rows = "note,city,age,member\n-x,Oslo,,FALSE\n0012,,59.1234567891,\n";
  const TextTable filled = Run({"impute", "m"}, rows);
  EXPECT_NEAR(std::stod(filled[1][2]), 30, 3);
  EXPECT_EQ(filled[2][3], "yes");
  EXPECT_CONTAINS(folder.Read("out.csv"), "note,city,age,member\n'-x,Oslo,");
  EXPECT_CONTAINS(folder.Read("out.csv"), ",FALSE\n0012,'=Rome,59.1234567891,");

  const TextTable drawn =
      Run({"impute", "m", "--sampled", "--seed", "1"}, "age,city,member\n,Oslo,no\n,Oslo,no\n");
  EXPECT_NE(drawn[1][0], drawn[2][0]);
  const auto typed = Ask(client, &Inference::Impute,
                         "model: 'm' rows { rows: 1 columns: 3 cells: ['29', '', 'no'] }");
  EXPECT_EQ(typed.rows().cells(1), "Oslo");
  EXPECT_EQ(typed.filled_cells(), 1U);
}

TEST_F(Tables, CellsThatAreOnlyCarriedAlongKeepTheirSpelling) {
  TrainCustomers();
  const std::string rows =
      "id,note,age,city,member\n20240001,N/"
      "A,30.5,Oslo,no\n192.168.100.200,\"1,250\",31.5,Oslo,no\n";
  Run({"impute", "m"}, rows);
  EXPECT_EQ(folder.Read("out.csv"), rows);
  Run({"score", "m", "--keep", "id", "--keep", "note"}, rows);
  EXPECT_CONTAINS(folder.Read("out.csv"), "\n20240001,N/A,");
  EXPECT_CONTAINS(
      RbmError({"score", "m", folder.Path("in.csv"), "--keep", "id", "-o", folder.Path("out.npy")}),
      "more digits");
}

TEST_F(Tables, AMarkerForMissingCellsStaysWithTheVersion) {
  Rbm({"train", "m", WriteTable(folder.Path("rows.npy"), MatrixOf({{10}, {-999}, {14}})),
       "--missing", "-999", "--epochs", "1"});
  EXPECT_EQ(Export("m").columns.list[0].levels.Mean(), 12);
  EXPECT_NEAR(std::stod(Run({"impute", "m", "--expectations"}, "-999.0\n")[0][0]), 12, 1);
}

TEST_F(Tables, AnomaliesAreRankedAndNameTheirCause) {
  TrainCustomers();
  const TextTable ranked =
      Run({"anomalies", "m", "--keep", "id"}, "id,age,city,member\na,30,Oslo,no\nb,30,=Rome,no\n");
  EXPECT_LT(std::stod(ranked[1][1]), 70);
  EXPECT_GT(std::stod(ranked[2][1]), 98);
  EXPECT_EQ(ranked[2][2], "city");
  Rbm({"update", "m", folder.Write("few.csv", Customers(3))});
  EXPECT_GT(std::stod(Run({"anomalies", "m"}, "age,city,member\n30,=Rome,no\n")[1][0]), 98);
  Import("bare", ModelOf(RandomRbm(2, 2, 1)));
  EXPECT_CONTAINS(RbmError({"anomalies", "bare", folder.Write("in.csv", "0,1\n"), "-o",
                            folder.Path("out.csv")}),
                  "too few training rows");
}

TEST_F(Tables, AFaultInALaterFileIsNamedByItsLineAndColumn) {
  TrainCustomers();
  const std::string unseen = "Title\nage,city,member\n30,Oslo,no\n\n31,Lima,no\n";
  const std::string file = folder.Write("later.csv", unseen);
  for (const Words& command :
       std::vector<Words>{{"features", "m", file, "-o", folder.Path("out.csv")},
                          {"evaluate", "m", file},
                          {"update", "m", file},
                          {"train", "m", folder.Path("customers.csv"), "--valid", file}}) {
    EXPECT_CONTAINS(RbmError(command),
                    "later.csv: line 5, column 2 (\"city\"): \"Lima\" was no category");
  }
  EXPECT_EQ(Run({"features", "m", "--unseen-as-missing"}, unseen),
            Run({"features", "m"}, "age,city,member\n30,Oslo,no\n31,,no\n"));
  EXPECT_CONTAINS(RbmError({"evaluate", "m", folder.Write("few.csv", "age,city\n30,Oslo\n")}),
                  "few.csv: the rows lack the model's column \"member\"");
  EXPECT_CONTAINS(RbmError({"train", "m", folder.Path("customers.csv"), "--hidden-type",
                            "rectified", "--type", "age=gaussian"}),
                  "no proper distribution");
}

TEST_F(Tables, OnlineUpdatesOfAMixedModelSurviveACrash) {
  const std::string file = folder.Write("customers.csv", Customers(150));
  for (const char* name : {"calm", "crashed"}) Rbm({"update", name, file, "--seed", "1"});
  Rbm({"update", "calm", file});
  Restart();
  Rbm({"update", "crashed", file});
  EXPECT_TRUE(ExportFile("calm") == ExportFile("crashed"));
  EXPECT_EQ(Run({"anomalies", "calm"}, Customers(3)).size(), 4U);
}

TEST_F(Tables, LikelihoodsAreDensitiesInTheDatasOwnUnits) {
  const Columns columns{{{"x", ColumnType::kGaussian, {}, 100, 20}, {"on"}}};
  Import("m", ModelOf(rbm::Rbm(Matrix(2, 1), LayerOf(columns, 0), {{0}}), columns));
  const double at_mean = -std::log(20 * std::sqrt(2 * std::numbers::pi));
  const TextTable scores = Run({"score", "m", "--normalized"}, "x,on\n120,1\n100,\n,0\n");
  EXPECT_NEAR(std::stod(scores[0][0]), at_mean - 0.5 - std::numbers::ln2, 1e-4);
  EXPECT_NEAR(std::stod(scores[1][0]), at_mean, 1e-4);
  EXPECT_NEAR(std::stod(scores[2][0]), -std::numbers::ln2, 1e-4);
  const nlohmann::json evaluated = Rbm({"evaluate", "m", folder.Path("in.csv")});
  EXPECT_NEAR(evaluated["log_likelihood"], (2 * at_mean - 0.5 - 2 * std::numbers::ln2) / 3, 1e-4);
  EXPECT_NEAR(evaluated["pseudo_log_likelihood"], evaluated["log_likelihood"], 1e-4);
}

TEST_F(Tables, SparseRatingsAreMissingWhereTheyAreAbsent) {
  // Half of the people like the first two films and not the last two. Each has rated three.
  std::string ratings;
  for (size_t r = 0; r < 400; ++r) {
    ratings += "0";
    for (size_t film = 0; film < 4; ++film) {
      if (film != r / 2 % 4)
        ratings += fmt::format(" {}:{}", film, (film < 2) == (r % 2 == 0) ? 5 : 1);
    }
    ratings += "\n";
  }
  Rbm({"train", "m", folder.Write("ratings.svm", ratings), "--absent-is-missing", "--type",
       "*=categorical", "--epochs", "200", "--gibbs-steps", "3", "--seed", "1"});
  EXPECT_EQ(Run({"impute", "m"}, "0 1:5\n0 3:5\n"),
            (TextTable{{"5", "5", "1", "1"}, {"1", "1", "5", "5"}}));
}

TEST_F(Tables, SparseRowsAsWideAsCanBeGiveFeaturesAtOnce) {
  const Model model = ModelOf(RandomRbm(kMaxColumns, 2, 1));
  Import("m", model);
  std::string rows;
  // Dense, these would be 200 GB.
  for (size_t r = 0; r < 50'000; ++r) rows += fmt::format("1 {}:0.5 {}:1\n", r + 1, kMaxColumns);
  const double field = RbmOf(model).hidden.bias[1] + 0.5 * RbmOf(model).weights(49'999, 1) +
                       RbmOf(model).weights(kMaxColumns - 1, 1);
  EXPECT_NEAR(std::stod(Run({"features", "m"}, rows).at(49'999)[1]), Sigmoid(field), 1e-5);
}

TEST_F(Tables, TheSitesOfAnAlignmentShareOneAlphabet) {
  const auto trained = Rbm({"train", "m", folder.Write("a.fasta", ">a\nAC\n>b\nA-\n>c\nDC\n"),
                            "--epochs", "2", "--hidden-type", "rectified", "--hidden", "3"});
  EXPECT_EQ(trained["columns"]["list"][1]["categories"], (Words{"-", "A", "C", "D"}));
  const TextTable features = Run({"features", "m", "--keep", "id"}, ">new\nCA\n");
  EXPECT_EQ(features[0], (Words{"id", "h1", "h2", "h3"}));
  EXPECT_EQ(features[1][0], "new");
  EXPECT_EQ(Run({"decode", "m"}, "0,2.5,0.1\n")[0], (Words{"site1", "site2"}));
}

}  // namespace
}  // namespace rbm::test
