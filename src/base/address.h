#pragma once

#include <string>
#include <string_view>

namespace forebay {

struct Address {
  std::string host;
  int port = 0;  // When listening, 0 asks for any free port.

  // Takes HOST:PORT, [IPV6]:PORT, or a bare port on loopback.
  static Address Parse(std::string_view text);
  [[nodiscard]] std::string ToString() const;
  // How a client on this machine reaches a server that listens here.
  [[nodiscard]] std::string LocalUrl() const;
};

}  // namespace forebay
