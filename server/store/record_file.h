#pragma once

// A record file is one protobuf message behind a magic number, a format version and a checksum.

#include <google/protobuf/message_lite.h>

#include <filesystem>

namespace rbm::server {

// Atomic and durable. After a failure the path may hold either record.
void WriteRecord(const std::filesystem::path& path, const google::protobuf::MessageLite& record);

// The same for a path that holds none, and still holds none after a failure.
void AddRecord(const std::filesystem::path& path, const google::protobuf::MessageLite& record);

// Throws kDataLoss if the file is damaged.
void ReadRecord(const std::filesystem::path& path, google::protobuf::MessageLite& record);
// The same from the bytes of that file.
void ParseRecord(std::string_view body, const std::filesystem::path& path,
                 google::protobuf::MessageLite& record);

// Removes a file or folder that nothing refers to any longer. A failure is only logged: the next
// start tries again.
void Discard(const std::filesystem::path& path);

// Whether a file was left by a write that never finished.
bool IsDraft(const std::filesystem::path& path);

}  // namespace rbm::server
