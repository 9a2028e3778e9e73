// Any bytes, as the request of any method, get an answer or a clear refusal. The first byte picks
// the method, or the REST form of inference. With RBM_FUZZ_SEEDS set, it first writes good requests
// to that folder.

#include <cstdlib>

#include "core/base/file_system.h"
#include "server/oip/json.h"
#include "server/oip/service.h"
#include "tests/server/local_host.h"

namespace rbm::test {
namespace {

constexpr std::chrono::milliseconds kPatience{20};

constexpr std::pair<const char*, const char*> kSeeds[] = {
    {"CreateModel",
     "name: 'n' hidden_units: 2 hidden_type: 4 request_id: 'r' columns { list { name: 'a' type: 3 "
     "categories: ['x', 'y'] } scale: 2 image { height: 1 width: 1 } }"},
    {"GetModel", "model: 'm@1'"},
    {"ListVersions", "name: 'm' page_size: 1 page_token: 'x'"},
    {"TagVersion", "model: 'm@1' tag: 'p' remove: true"},
    {"DeleteVersion", "model: 'm@1'"},
    {"ExportModel", "model: 't' format: 2"},
    {"TrainBatch",
     "name: 'm' rows { rows: 1 columns: 3 values: [1, 0, 1] } options { batch_size: 1 sampler: 3 "
     "chains: 2 temperatures: 3 learning_rate: 0.1 }"},
    {"UploadDataset",
     "name: 'e' rows { rows: 1 columns: 2 cells: ['x', '1'] column_names: ['a', 'b'] } traits { "
     "aligned: true }"},
    {"StartJob",
     "spec { name: 'j' dataset: 'd' valid_dataset: 'd' mode: 2 options { epochs: 1 hidden_units: 2 "
     "column_types { column: '1' type: 2 } } }"},
    {"StartJob",
     "spec { name: 'j' dataset: 'd' options { epochs: 1 kind: 4 hidden_layers: [2, 1] "
     "label_column: '1' } }"},
    {"Predict", "model: 'm' probabilities: true rows { rows: 1 columns: 3 values: [1, nan, 0] }"},
    {"ComputeFeatures",
     "model: 'm' sampled: true encoding: 6 rows { rows: 1 columns: 3 sparse { row_offsets: [0, 1] "
     "column_indices: 1 values: 0.5 } }"},
    {"StreamFeatures",
     "model: 'm' encoding: 3 rows { rows: 2 columns: 3 encoding: 5 data: '\\001\\002' }"},
    {"Reconstruct",
     "model: 't' first_row: 1 rows { rows: 1 columns: 2 cells: ['1.5', 'x'] column_names: ['b', "
     "'a'] }"},
    {"Decode", "model: 't' hidden { rows: 1 columns: 2 encoding: 3 data: '\\0\\0\\0\\0' }"},
    {"Sample",
     "model: 'm' count: 2 steps: 3 temperatures: 2 probabilities: true start { rows: 1 columns: 3 "
     "values: [1, nan, 0] }"},
    {"Score",
     "model: 'm' normalized: true anomalies: true causes: 2 rows { rows: 1 columns: 3 encoding: 4 "
     "data: '\\0\\1\\0' }"},
    {"Evaluate", "model: 't' method: 1 seed: 1 rows { rows: 1 columns: 2 cells: ['y', ''] }"},
    {"Impute",
     "model: 't' sampled: true rows { rows: 1 columns: 2 cells: ['z', ''] unseen_as_missing: true "
     "}"},
    {"ModelInfer",
     "model_name: 'm' outputs { name: 'free_energy' } inputs { name: 'visible' datatype: 'INT8' "
     "shape: [1, 3] } raw_input_contents: '\\0\\1\\0'"},
    {"ModelInfer",
     "model_name: 't' outputs { name: 'reconstruction' } inputs { name: 'visible' datatype: "
     "'BYTES' shape: 2 contents { bytes_contents: ['x', '2'] } }"},
};
constexpr const char* kRestSeed =
    R"({"id":"1","inputs":[{"name":"visible","datatype":"FP32","shape":[1,3],"data":[[NaN,null,true]]}],"outputs":[{"name":"features","parameters":{"binary_data":true}}]})";

struct NoSyncs : FileSystem {
  int Sync(int /*descriptor*/) override { return 0; }
};

server::Options MakeOptions() {
  server::Options options;
  options.data_dir = "handler-data";
  options.memory = size_t{256} << 20;
  std::filesystem::remove_all(options.data_dir);
  return options;
}

// Each input meets two models and a dataset, and nothing else.
void Reset(LocalHost& local) {
  for (const auto& record : local.host.jobs->table().Find(
           [](const auto& job) { return !server::HasEnded(job.job()); })) {
    try {
      local.host.jobs->Cancel(record.job().id(), {});
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kFailedPrecondition) throw;
    }
  }
  for (const v1::Model& model : local.host.registry.catalogue.List("", 10))
    server::ModelWriter(local.host.registry, model.name()).DeleteModel();
  for (const v1::Dataset& dataset : local.host.datasets->List("", 10))
    local.host.datasets->Delete(dataset.name());
  local.Call("CreateModel", "name: 'm' visible_units: 3 hidden_units: 2 seed: 1");
  local.Call("TrainBatch", "name: 'm' rows { rows: 1 columns: 3 values: [1, 0, 1] }");
  local.Call("CreateModel",
             "name: 't' hidden_units: 2 seed: 1 columns { list { name: 'a' type: 3 categories: "
             "['x', 'y'] } list { name: 'b' type: 2 } }");
  local.Call("UploadDataset", "name: 'd' rows { rows: 2 columns: 3 values: [1, 0, 1, 0, 1, nan] }");
}

void WriteSeeds(const LocalHost& local, const std::filesystem::path& folder) {
  const auto& routes = local.gate.routes();
  for (size_t n = 0; const auto& [method, text] : kSeeds) {
    const auto route =
        std::ranges::find(routes, method, [](const auto& known) { return known.series.method; });
    WriteAtomically(folder / std::to_string(n++),
                    static_cast<char>(route - routes.begin()) + local.RequestOf(method, text));
  }
  WriteAtomically(folder / "rest", static_cast<char>(routes.size()) + std::string(kRestSeed));
}

LocalHost& TheHost() {
  static NoSyncs disk;
  static LocalHost local(MakeOptions());
  FileSystem::Replace(&disk);
  return local;
}

void InferOverRest(LocalHost& local, const std::string& body) {
  server::RestRequest request = server::ParseInferRequest({body});
  request.message.set_model_name("m");
  inference::ModelInferResponse response;
  LocalCall call(local.host, {}, kPatience);
  server::ModelInfer(call, request.message, response);
  server::ToRest(response, request);
}

}  // namespace
}  // namespace rbm::test

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  using namespace rbm::test;
  Reset(TheHost());
  if (const char* folder = std::getenv("RBM_FUZZ_SEEDS")) WriteSeeds(TheHost(), folder);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace rbm::test;
  if (size == 0) return 0;
  LocalHost& local = TheHost();
  const auto& routes = local.gate.routes();
  const size_t choice = data[0] % (routes.size() + 1);
  const std::string request(data + 1, data + size);
  try {
    if (choice == routes.size()) {
      InferOverRest(local, request);
    } else {
      local.CallWithBytes(routes[choice].series.method, request, kPatience);
      if (routes[choice].role == rbm::server::Role::kWrite) Reset(local);
    }
  } catch (const rbm::Error& error) {
    if (error.kind() == rbm::ErrorKind::kInternal || error.kind() == rbm::ErrorKind::kDataLoss)
      throw;
  }
  return 0;
}
