#pragma once

#include "server/rpc/gate.h"
#include "server/transport/http.h"

namespace rbm::server {

// Serves probes, metrics and the Open Inference Protocol's REST form. The path, the token and the
// stated size are checked before any of a body is read. Borrows the gate.
HttpHandler HttpRoutes(const Options& options, Gate& gate);

}  // namespace rbm::server
