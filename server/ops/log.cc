#include "server/ops/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <nlohmann/json.hpp>

namespace rbm::server {
namespace {

bool plain = false;
Level least_level = Level::kInfo;

spdlog::logger MakeLogger() {
  spdlog::logger logger("rbm", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger.set_pattern(
      plain ? "%Y-%m-%dT%T.%eZ %l: %v" : R"({"time":"%Y-%m-%dT%T.%eZ","level":"%l",%v})",
      spdlog::pattern_time_type::utc);
  return logger;
}

}  // namespace

void Log(Level level, std::string_view message, std::initializer_list<Field> fields) {
  if (level < least_level) return;
  static spdlog::logger logger = MakeLogger();
  constexpr spdlog::level::level_enum kLevels[] = {spdlog::level::info, spdlog::level::warn,
                                                   spdlog::level::err};
  nlohmann::ordered_json line{{"message", message}};
  for (const Field& field : fields)
    std::visit([&](const auto& value) { line[field.key] = value; }, field.value);
  // The pattern supplies the braces.
  const std::string text = line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  logger.log(kLevels[static_cast<int>(level)],
             plain ? message : std::string_view(text).substr(1, text.size() - 2));
}

void UsePlainLogs() { plain = true; }

void LogOnlyTrouble() { least_level = Level::kWarning; }

}  // namespace rbm::server
