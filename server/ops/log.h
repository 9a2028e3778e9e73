#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

namespace rbm::server {

enum class Level { kInfo, kWarning, kError };

struct Field {
  const char* key;
  std::variant<std::string, int64_t> value;
};

// One line on standard error. The message says it all; the fields repeat what programs look for.
void Log(Level level, std::string_view message, std::initializer_list<Field> fields = {});

// Lines are JSON objects unless this is called, before any thread starts.
void UsePlainLogs();
// Leaves out the lines of Level::kInfo. It too is for before any thread starts.
void LogOnlyTrouble();

}  // namespace rbm::server
