#pragma once

// A record file is one protobuf message behind a magic number, a format version and a checksum.

#include <google/protobuf/message_lite.h>

#include <filesystem>

#include "core/base/file.h"

namespace rbm::server {

// Atomic and durable. After a failure the path may hold either record.
void WriteRecord(const std::filesystem::path& path, const google::protobuf::MessageLite& record);

// The same for a path that holds none, and still holds none after a failure.
void AddRecord(const std::filesystem::path& path, const google::protobuf::MessageLite& record);

// A record that commits other files. Its draft exists from before the first of them is written
// until the rename that makes it the record. So after a crash, a draft proves that those files were
// never acknowledged, which a record that merely does not name them cannot.
class PendingRecord {
 public:
  explicit PendingRecord(const std::filesystem::path& draft);
  PendingRecord(const PendingRecord&) = delete;
  PendingRecord& operator=(const PendingRecord&) = delete;
  ~PendingRecord();

  // As WriteRecord().
  void Commit(const std::filesystem::path& path, const google::protobuf::MessageLite& record);

 private:
  File draft_;
};

inline constexpr std::string_view kRestoreAdvice = "restore it from a backup";

// Throws kDataLoss, with the advice, if the file is damaged.
void ReadRecord(const std::filesystem::path& path, google::protobuf::MessageLite& record,
                std::string_view advice = kRestoreAdvice);
// The same from the bytes of that file.
void ParseRecord(std::string_view body, const std::filesystem::path& path,
                 google::protobuf::MessageLite& record, std::string_view advice);

// Removes a file or folder that nothing refers to any longer. A failure is only logged: the next
// start tries again.
void Discard(const std::filesystem::path& path);

// Whether the name is one that the server gives to unfinished work, and that a person would not.
bool IsDraft(const std::filesystem::path& path);

}  // namespace rbm::server
