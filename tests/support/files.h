#pragma once

#include <filesystem>
#include <string>

namespace rbm::test {

// A folder that lasts as long as one test.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  std::string Path(const std::string& name = "") const { return root_ / name; }
  // These two return the path.
  std::string Write(const std::string& name, std::string_view bytes) const;
  std::string WriteGzipped(const std::string& name, std::string_view bytes) const;
  std::string Read(const std::string& name) const;

 private:
  std::filesystem::path root_;
};

}  // namespace rbm::test
