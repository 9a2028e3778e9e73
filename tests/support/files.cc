#include "tests/support/files.h"

#include <zlib.h>

#include <fstream>
#include <sstream>

#include "core/base/error.h"
#include "core/base/random.h"

namespace rbm::test {

Folder::Folder()
    : root_(std::filesystem::temp_directory_path() / fmt::format("rbm-test-{:x}", FreshSeed())) {
  std::filesystem::create_directory(root_);
}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string Folder::Write(const std::string& name, std::string_view bytes) const {
  std::filesystem::create_directories((root_ / name).parent_path());
  std::ofstream(Path(name), std::ios::binary) << bytes;
  return Path(name);
}

std::string Folder::WriteGzipped(const std::string& name, std::string_view bytes) const {
  gzFile file = gzopen(Path(name).c_str(), "wb");
  gzwrite(file, bytes.data(), bytes.size());
  gzclose(file);
  return Path(name);
}

std::string Folder::Read(const std::string& name) const {
  std::ostringstream bytes;
  bytes << std::ifstream(Path(name), std::ios::binary).rdbuf();
  return bytes.str();
}

}  // namespace rbm::test
