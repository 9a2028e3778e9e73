#pragma once

#include <grpcpp/support/status_code_enum.h>

#include "core/base/error.h"

namespace rbm::wire {

grpc::StatusCode CodeOf(ErrorKind kind);
// That of the code.
const char* NameOf(ErrorKind kind);
int HttpStatusOf(ErrorKind kind);

// Codes that no kind stands for are internal errors.
ErrorKind KindOf(grpc::StatusCode code);

}  // namespace rbm::wire
