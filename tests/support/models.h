#pragma once

// Models that are one RBM, which most tests need.

#include "core/kinds/rbm/rbm_machine.h"
#include "core/model/model_file.h"

namespace rbm {

// Its file has all that a model holds.
inline bool operator==(const Model& a, const Model& b) {
  return SerializeModel(a, "") == SerializeModel(b, "");
}

namespace test {

inline Model ModelOf(Rbm rbm, Columns columns = {}, std::vector<float> base_means = {}) {
  return {std::make_shared<RbmMachine>(std::move(rbm), std::move(base_means)), std::move(columns)};
}

inline Rbm RbmOf(const Model& model) {
  return dynamic_cast<const RbmMachine&>(*model.machine).rbm();
}

inline std::unique_ptr<ChainSampler> SamplerOf(const Model& model, size_t steps,
                                               size_t temperatures, RandomKey key) {
  return model.machine->MakeRowSampler({key, steps, temperatures}, {});
}

}  // namespace test
}  // namespace rbm
