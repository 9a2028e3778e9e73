#include "proto/wire/status.h"

#include <utility>

namespace rbm::wire {
namespace {

constexpr std::pair<ErrorKind, grpc::StatusCode> kCodes[] = {
    {ErrorKind::kInvalidArgument, grpc::INVALID_ARGUMENT},
    {ErrorKind::kNotFound, grpc::NOT_FOUND},
    {ErrorKind::kAlreadyExists, grpc::ALREADY_EXISTS},
    {ErrorKind::kFailedPrecondition, grpc::FAILED_PRECONDITION},
    {ErrorKind::kResourceExhausted, grpc::RESOURCE_EXHAUSTED},
    {ErrorKind::kCancelled, grpc::CANCELLED},
    {ErrorKind::kDataLoss, grpc::DATA_LOSS},
    {ErrorKind::kUnavailable, grpc::UNAVAILABLE},
    {ErrorKind::kUnauthenticated, grpc::UNAUTHENTICATED},
    {ErrorKind::kPermissionDenied, grpc::PERMISSION_DENIED},
};

}  // namespace

grpc::StatusCode CodeOf(ErrorKind kind) {
  for (const auto& [known, code] : kCodes) {
    if (known == kind) return code;
  }
  return grpc::INTERNAL;
}

ErrorKind KindOf(grpc::StatusCode code) {
  for (const auto& [kind, known] : kCodes) {
    if (known == code) return kind;
  }
  return ErrorKind::kInternal;
}

}  // namespace rbm::wire
