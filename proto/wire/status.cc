#include "proto/wire/status.h"

#include <algorithm>

#include "rbm/v1/errors.pb.h"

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

constexpr const char* kErrorInfo = "type.googleapis.com/google.rpc.ErrorInfo";
constexpr const char* kRetryInfo = "type.googleapis.com/google.rpc.RetryInfo";

const Status& StatusOf(ErrorKind kind) {
  return *std::ranges::find(kStatuses, kind, &Status::kind);
}

}  // namespace

grpc::StatusCode CodeOf(ErrorKind kind) { return StatusOf(kind).code; }
const char* NameOf(ErrorKind kind) { return StatusOf(kind).name; }
int HttpStatusOf(ErrorKind kind) { return StatusOf(kind).http; }

grpc::Status ToStatus(const Error& error) {
  v1::RpcStatus status;
  status.set_code(CodeOf(error.kind()));
  status.set_message(error.what());
  const auto add = [&](const char* type, const google::protobuf::Message& detail) {
    v1::RpcStatus::Detail& added = *status.add_details();
    added.set_type_url(type);
    added.set_value(detail.SerializeAsString());
  };
  v1::ErrorInfo info;
  info.set_reason(error.info().reason.empty() ? NameOf(error.kind()) : error.info().reason);
  info.set_domain("rbm");
  info.mutable_metadata()->insert(error.info().metadata.begin(), error.info().metadata.end());
  add(kErrorInfo, info);
  v1::RetryInfo retry;
  retry.mutable_retry_delay()->set_nanos(std::chrono::nanoseconds(kFirstPause).count());
  if (error.kind() == ErrorKind::kBusy) add(kRetryInfo, retry);
  return {CodeOf(error.kind()), error.what(), status.SerializeAsString()};
}

Error ToError(const grpc::Status& status) {
  const auto* found = std::ranges::find(kStatuses, status.error_code(), &Status::code);
  ErrorKind kind = found != std::end(kStatuses) ? found->kind : ErrorKind::kInternal;
  v1::RpcStatus details;
  v1::ErrorInfo info;
  details.ParseFromString(status.error_details());
  for (const v1::RpcStatus::Detail& detail : details.details()) {
    if (detail.type_url() == kErrorInfo) info.ParseFromString(detail.value());
    if (detail.type_url() == kRetryInfo) kind = ErrorKind::kBusy;
  }
  return {kind,
          status.error_message(),
          {info.reason(), {info.metadata().begin(), info.metadata().end()}}};
}

}  // namespace rbm::wire
