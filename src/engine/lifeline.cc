#include "engine/lifeline.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"

namespace forebay::engine {

void SendAssignment(int lifeline, const Assignment& assignment) {
  const std::string packet = assignment.directory.string() + '\0' + assignment.admin_password;
  if (send(lifeline, packet.data(), packet.size(), MSG_NOSIGNAL) < 0) FailWithErrno("Cannot configure the engine");
}

Assignment ReceiveAssignment(int lifeline) {
  const ssize_t size = recv(lifeline, nullptr, 0, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);
  std::string packet(size > 0 ? size : 0, '\0');
  const bool received = size > 0 && recv(lifeline, packet.data(), packet.size(), 0) == size;
  const size_t split = packet.find('\0');
  if (!received || split == std::string::npos) {
    Fail(ErrorKind::kInvalid, "`forebay engine` is not meant to be run by hand. Run `forebay serve`, which starts it.");
  }
  return {.directory = packet.substr(0, split), .admin_password = packet.substr(split + 1)};
}

void SendSignal(int lifeline, char signal) { send(lifeline, &signal, 1, MSG_NOSIGNAL); }

char ReceiveSignal(int lifeline) {
  char signal = 0;
  return TEMP_FAILURE_RETRY(recv(lifeline, &signal, 1, 0)) == 1 ? signal : '\0';
}

}  // namespace forebay::engine
