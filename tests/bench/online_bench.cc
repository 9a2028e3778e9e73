// Makes a model and streams a file into it through TrainBatch.
// Usage: rbm-online-bench HOST:PORT NAME FILE ROWS_A_CALL PASSES

#include "client/client.h"
#include "core/table/formats/table_reader.h"
#include "proto/wire/matrix_writer.h"

int main(int argc, char** argv) try {
  if (argc != 6) rbm::Reject("usage: rbm-online-bench HOST:PORT NAME FILE ROWS_A_CALL PASSES");
  const rbm::Client client(argv[1]);
  rbm::v1::CreateModelRequest create;
  create.set_name(argv[2]);
  create.set_visible_units(rbm::TableReader(argv[3]).shape().columns);
  create.set_seed(1);
  client.Call(&rbm::Client::Models::CreateModel, create);

  rbm::v1::TrainBatchRequest request;
  request.set_name(argv[2]);
  const size_t call_rows = std::stoul(argv[4]);
  for (int pass = 0; pass < std::stoi(argv[5]); ++pass) {
    rbm::TableReader reader(argv[3]);
    for (auto rows = reader.Read(call_rows); rows.rows() != 0; rows = reader.Read(call_rows)) {
      *request.mutable_rows() = rbm::wire::Pack(rows);
      client.Call(&rbm::Client::Training::TrainBatch, request);
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
