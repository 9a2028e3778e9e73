#pragma once

#include "client/client.h"

namespace rbm {

struct Load {
  // Such as /rbm.v1.InferenceService/ComputeFeatures.
  std::string method;
  // Serialized. They are sent in turn.
  std::vector<std::string> requests;
  // Each sends its next call when its last is answered.
  size_t callers = 1;
  double seconds = 1;
};

struct LoadResult {
  double calls_a_second = 0;
  // Of the calls that succeeded.
  double p50_seconds = 0;
  double p99_seconds = 0;
  // With RESOURCE_EXHAUSTED, or UNAVAILABLE as gRPC sheds a connection. Any other failure is
  // thrown.
  size_t refused = 0;
  double refusal_p99_seconds = 0;
};

// Takes one thread and parses no reply, to leave the processor to the server.
LoadResult ApplyLoad(const Client& client, const Load& load);

}  // namespace rbm
