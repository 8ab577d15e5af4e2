#include "base/log.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

namespace forebay {

void Log(LogLevel level, std::string_view message) {
  static const auto kLogger = [] {
    auto logger = spdlog::stderr_color_mt("forebay");
    logger->set_pattern("%Y-%m-%d %H:%M:%S.%e %^%-7l%$ %v");
    return logger;
  }();
  kLogger->log(level == LogLevel::kInfo ? spdlog::level::info : spdlog::level::warn, message);
}

}  // namespace forebay
