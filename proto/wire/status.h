#pragma once

#include <grpcpp/support/status.h>

#include <chrono>

#include "core/base/error.h"

namespace rbm::wire {

// Before the first retry of a call. Clients double it for each further one.
inline constexpr std::chrono::milliseconds kFirstPause{50};

grpc::StatusCode CodeOf(ErrorKind kind);
// That of the code.
const char* NameOf(ErrorKind kind);
int HttpStatusOf(ErrorKind kind);

// With the error's reason, and if it is kBusy the advice to retry, as structured details.
grpc::Status ToStatus(const Error& error);
// Codes that no kind stands for are internal errors. The reason is empty if the status did not come
// from a handler.
Error ToError(const grpc::Status& status);

}  // namespace rbm::wire
