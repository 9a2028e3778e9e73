// Trains a model on two patterns, and prints their features: rbm-example [HOST:PORT]

#include <fmt/ranges.h>

#include "client/client.h"

int main(int argc, char** argv) try {
  const rbm::Client client(argc > 1 ? argv[1] : "127.0.0.1:50051");

  // Even rows have their left half on, and odd rows their right half.
  rbm::Matrix rows(200, 8);
  for (size_t r = 0; r < rows.rows(); ++r) {
    for (size_t c = 0; c < 4; ++c) rows(r, r % 2 * 4 + c) = 1;
  }

  rbm::v1::TrainingOptions options;
  options.set_hidden_units(2);
  const rbm::v1::Job job = client.Train("example", rows.view(), options);
  fmt::print("trained example@{}\n", job.version());

  const rbm::Matrix features = client.Features("example", rows.view().Slice(0, 2));
  fmt::print("left:  {:.2f}\n", fmt::join(features.row(0), " "));
  fmt::print("right: {:.2f}\n", fmt::join(features.row(1), " "));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
