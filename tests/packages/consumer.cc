// Fits a table with the core alone, and succeeds if its two kinds of row get different features.

#include <cmath>
#include <fstream>

#include "core/rbm.h"

int main() {
  std::ofstream file("pets.csv");
  file << "pet,walks\n";
  for (int pair = 0; pair < 50; ++pair) file << "dog,yes\ncat,no\n";
  file.close();

  const rbm::Table rows = rbm::ReadTable("pets.csv");
  const rbm::TableModel model = rbm::TableModel::Fit(rows, {.kind = "rbm", .hidden_units = 1});
  const rbm::Matrix features = model.Features(rows);
  std::filesystem::remove("pets.csv");
  return std::abs(features(0, 0) - features(1, 0)) > 0.5 ? 0 : 1;
}
