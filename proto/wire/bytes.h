#pragma once

// Messages as gRPC carries them.

#include <google/protobuf/message.h>
#include <grpcpp/support/byte_buffer.h>

namespace rbm::wire {

grpc::ByteBuffer Serialize(const google::protobuf::Message& message);
// Uses up the bytes.
bool Parse(grpc::ByteBuffer& bytes, google::protobuf::Message& message);

grpc::ByteBuffer BufferOf(std::string_view bytes);

}  // namespace rbm::wire
