#pragma once

#include <cstdint>
#include <format>
#include <string_view>
#include <utility>

namespace forebay {

enum class LogLevel : uint8_t { kInfo, kWarning };

// Writes one line to standard error. Thread-safe.
void Log(LogLevel level, std::string_view message);

template <typename... Args>
void LogInfo(std::format_string<Args...> format, Args&&... args) {
  Log(LogLevel::kInfo, std::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void LogWarning(std::format_string<Args...> format, Args&&... args) {
  Log(LogLevel::kWarning, std::format(format, std::forward<Args>(args)...));
}

}  // namespace forebay
