#include "base/address.h"

#include <charconv>
#include <cstdint>

#include "base/error.h"

namespace forebay {

Address Address::Parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string_view host = colon == std::string_view::npos ? "" : text.substr(0, colon);
  const std::string_view digits = text.substr(colon + 1);
  uint16_t port = 0;
  const auto parsed = std::from_chars(digits.begin(), digits.end(), port);
  if (parsed.ec != std::errc() || parsed.ptr != digits.end()) {
    Fail(ErrorKind::kInvalid, "'{}' is not an address. Write HOST:PORT, such as 127.0.0.1:8123.", text);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return {.host = std::string(host.empty() ? "127.0.0.1" : host), .port = port};
}

std::string Address::ToString() const {
  return host.contains(':') ? std::format("[{}]:{}", host, port) : std::format("{}:{}", host, port);
}

std::string Address::LocalUrl() const {
  Address local = *this;
  if (host == "0.0.0.0") local.host = "127.0.0.1";
  if (host == "::") local.host = "::1";
  return "http://" + local.ToString();
}

}  // namespace forebay
