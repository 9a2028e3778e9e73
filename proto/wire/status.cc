#include "proto/wire/status.h"

#include <algorithm>

namespace rbm::wire {
namespace {

struct Status {
  ErrorKind kind;
  grpc::StatusCode code;
  const char* name;
  int http;
};

constexpr Status kStatuses[] = {
    {ErrorKind::kInvalidArgument, grpc::INVALID_ARGUMENT, "INVALID_ARGUMENT", 400},
    {ErrorKind::kNotFound, grpc::NOT_FOUND, "NOT_FOUND", 404},
    {ErrorKind::kAlreadyExists, grpc::ALREADY_EXISTS, "ALREADY_EXISTS", 409},
    {ErrorKind::kFailedPrecondition, grpc::FAILED_PRECONDITION, "FAILED_PRECONDITION", 400},
    {ErrorKind::kResourceExhausted, grpc::RESOURCE_EXHAUSTED, "RESOURCE_EXHAUSTED", 429},
    {ErrorKind::kBusy, grpc::RESOURCE_EXHAUSTED, "RESOURCE_EXHAUSTED", 429},
    {ErrorKind::kCancelled, grpc::CANCELLED, "CANCELLED", 503},
    {ErrorKind::kDataLoss, grpc::DATA_LOSS, "DATA_LOSS", 500},
    {ErrorKind::kUnavailable, grpc::UNAVAILABLE, "UNAVAILABLE", 503},
    {ErrorKind::kUnauthenticated, grpc::UNAUTHENTICATED, "UNAUTHENTICATED", 401},
    {ErrorKind::kPermissionDenied, grpc::PERMISSION_DENIED, "PERMISSION_DENIED", 403},
    {ErrorKind::kInternal, grpc::INTERNAL, "INTERNAL", 500},
};

const Status& StatusOf(ErrorKind kind) {
  return *std::ranges::find(kStatuses, kind, &Status::kind);
}

}  // namespace

grpc::StatusCode CodeOf(ErrorKind kind) { return StatusOf(kind).code; }
const char* NameOf(ErrorKind kind) { return StatusOf(kind).name; }
int HttpStatusOf(ErrorKind kind) { return StatusOf(kind).http; }

ErrorKind KindOf(grpc::StatusCode code) {
  const auto* found = std::ranges::find(kStatuses, code, &Status::code);
  return found != std::end(kStatuses) ? found->kind : ErrorKind::kInternal;
}

}  // namespace rbm::wire
