#pragma once

// The names of what a data directory holds.

#include <fmt/format.h>

#include <string>

namespace rbm::server {

inline constexpr const char* kModelsFolder = "models";
inline constexpr const char* kDatasetsFolder = "datasets";
inline constexpr const char* kJobsFolder = "jobs";
inline constexpr const char* kSetAsideFolder = "set-aside";

inline constexpr const char* kManifestFile = "manifest";
inline std::string VersionFile(int64_t number) { return fmt::format("{}.safetensors", number); }
inline std::string TrainerFile(int64_t number) { return fmt::format("{}.trainer", number); }
// An empty file. It deletes a version that the manifest may still name.
inline std::string TombstoneFile(int64_t number) { return fmt::format("{}.deleted", number); }

// While it exists, the files of this version or dataset are not committed, or no longer.
template <typename NumberOrName>
std::string PendingFile(const NumberOrName& what) {
  return fmt::format(".rbm-for-{}.draft", what);
}

inline std::string RowsFile(const std::string& dataset) { return dataset + ".rows"; }
inline std::string RecordFile(const std::string& dataset) { return dataset + ".record"; }

inline std::string CheckpointFile(const std::string& job) { return job + ".checkpoint"; }

}  // namespace rbm::server
