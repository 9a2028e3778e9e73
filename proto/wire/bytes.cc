#include "proto/wire/bytes.h"

#include <grpcpp/impl/codegen/proto_utils.h>

#include "core/base/error.h"

namespace rbm::wire {

using Traits = grpc::SerializationTraits<google::protobuf::Message>;

grpc::ByteBuffer Serialize(const google::protobuf::Message& message) {
  grpc::ByteBuffer bytes;
  bool owned = false;
  if (!Traits::Serialize(message, &bytes, &owned).ok())
    Fail(ErrorKind::kInternal, "cannot write a {}", message.GetTypeName());
  return bytes;
}

bool Parse(grpc::ByteBuffer& bytes, google::protobuf::Message& message) {
  return Traits::Deserialize(&bytes, &message).ok();
}

grpc::ByteBuffer BufferOf(std::string_view bytes) {
  const grpc::Slice slice(bytes.data(), bytes.size());
  return {&slice, 1};
}

}  // namespace rbm::wire
