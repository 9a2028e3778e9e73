#include "core/rbm.h"

int main() {
  const rbm::Table rows = rbm::ReadTable("docs/examples/customers.csv");
  const rbm::TableModel model = rbm::TableModel::Fit(rows, {.kind = "rbm", .hidden_units = 8});
  const rbm::Matrix features = model.Features(rows);
  model.Save("customers.safetensors");
}
