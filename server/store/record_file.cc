#include "server/store/record_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "core/base/checksum.h"
#include "core/base/error.h"
#include "core/base/file.h"
#include "server/ops/log.h"
#include "server/store/names.h"

namespace rbm::server {
namespace {

struct Header {
  std::array<char, 4> magic = {'R', 'B', 'M', 'R'};
  uint32_t format = 1;
  uint64_t checksum = 0;
};

void WriteInto(File& file, const std::filesystem::path& path,
               const google::protobuf::MessageLite& record) {
  std::string body;
  if (!record.SerializeToString(&body)) {
    Fail(ErrorKind::kResourceExhausted, "{} is too large to store", path.string());
  }
  file.Write(BytesOf(std::array{Header{.checksum = Checksum(body)}}));
  file.Write(body);
}

}  // namespace

void WriteRecord(const std::filesystem::path& path, const google::protobuf::MessageLite& record) {
  AtomicFile out(path);
  WriteInto(out.file(), path, record);
  out.Commit();
}

PendingRecord::PendingRecord(const std::filesystem::path& draft)
    : draft_(draft, O_WRONLY | O_CREAT | O_TRUNC) {}

PendingRecord::~PendingRecord() { unlink(draft_.name().c_str()); }

void PendingRecord::Commit(const std::filesystem::path& path,
                           const google::protobuf::MessageLite& record) {
  WriteInto(draft_, path, record);
  draft_.Sync();
  Rename(draft_.name(), path);
  SyncFolder(path.parent_path());
}

void AddRecord(const std::filesystem::path& path, const google::protobuf::MessageLite& record) try {
  WriteRecord(path, record);
} catch (const Error&) {
  Discard(path);
  throw;
}

void ReadRecord(const std::filesystem::path& path, google::protobuf::MessageLite& record,
                std::string_view advice) {
  ParseRecord(MappedFile(path).bytes(), path, record, advice);
}

void ParseRecord(std::string_view body, const std::filesystem::path& path,
                 google::protobuf::MessageLite& record, std::string_view advice) {
  Header header{.magic = {}};
  if (body.size() >= sizeof(header)) {
    std::memcpy(&header, body.data(), sizeof(header));
    body.remove_prefix(sizeof(header));
  }
  const bool ours = header.magic == Header{}.magic;
  if (ours && header.format != Header{}.format) {
    Fail(ErrorKind::kDataLoss, "{} has the format {}, which needs a newer release of rbm",
         path.string(), header.format);
  }
  if (!ours || header.checksum != Checksum(body) ||
      !record.ParseFromArray(body.data(), static_cast<int>(body.size()))) {
    Fail(ErrorKind::kDataLoss, "{} is damaged; {}", path.string(), advice);
  }
}

void Discard(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  if (error)
    Log(Level::kWarning, fmt::format("cannot remove {}: {}", path.string(), error.message()));
}

bool IsDraft(const std::filesystem::path& path) {
  if (path.extension() != ".draft") return false;
  const std::string stem = path.stem();
  return stem.starts_with(".rbm-") || IsFreshName(stem);
}

}  // namespace rbm::server
