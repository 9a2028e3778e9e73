#pragma once

#include "server/rpc/call.h"

namespace rbm::server {

class Gate;

inline constexpr const char* kTrainingService = "/rbm.v1.TrainingService/";

// The methods of each service. They may borrow the gate.
std::vector<Method> ModelMethods(const Gate& gate);
std::vector<Method> TrainingMethods(const Gate& gate);
std::vector<Method> InferenceMethods(const Gate& gate);
std::vector<Method> OpenInferenceMethods(const Gate& gate);

}  // namespace rbm::server
