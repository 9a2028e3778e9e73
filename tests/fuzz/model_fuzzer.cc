// Any bytes are a model that survives being written and read again, or a clear refusal.

#include <cstdlib>

#include "core/model/model_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  rbm::ModelFile file;
  try {
    file = rbm::ParseModel({reinterpret_cast<const char*>(data), size});
  } catch (const rbm::Error& error) {
    if (error.kind() != rbm::ErrorKind::kInvalidArgument) throw;
    return 0;
  }
  const std::string written = rbm::SerializeModel(file.model, file.training);
  if (rbm::SerializeModel(rbm::ParseModel(written).model, file.training) != written) std::abort();
  return 0;
}
