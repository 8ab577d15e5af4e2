#include "engine/listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <limits>
#include <memory>
#include <system_error>

#include "base/error.h"

namespace forebay::engine {
namespace {

Descriptor Bind(const Address& address) {
  const addrinfo hints{.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int failure = getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  std::string cause = gai_strerror(failure);
  for (const addrinfo* at = found; at != nullptr; at = at->ai_next) {
    Descriptor socket(::socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const int on = 1;
    if (socket.get() >= 0 && setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(socket.get(), at->ai_addr, at->ai_addrlen) == 0 && listen(socket.get(), SOMAXCONN) == 0) {
      return socket;
    }
    cause = std::generic_category().message(errno);
  }
  Fail(ErrorKind::kInvalid, "Cannot listen for SQL on {}: {}. Choose another address with --sql-listen.",
       address.ToString(), cause);
}

int BoundPort(int socket) {
  sockaddr_in6 bound{};  // An IPv4 address has its port in the same place.
  socklen_t size = sizeof bound;
  if (getsockname(socket, reinterpret_cast<sockaddr*>(&bound), &size) != 0) FailWithErrno("Cannot find the SQL port");
  return ntohs(bound.sin6_port);
}

}  // namespace

Listener::Listener(Address address) : address_(std::move(address)), socket_(Bind(address_)) {
  address_.port = BoundPort(fd());
}

void Listener::TurnAway() const {
  const Descriptor client(accept4(fd(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (client.get() < 0) return;
  // Closing a socket with unread bytes resets it, and the client may then never see the reply.
  pollfd request{.fd = client.get(), .events = POLLIN};
  poll(&request, 1, 50);
  recv(client.get(), nullptr, std::numeric_limits<int>::max(), MSG_TRUNC);
  constexpr std::string_view kBody = "The SQL engine is not running. `forebay status` says why.\n";
  const std::string reply = std::format(
      "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: "
      "{}\r\n\r\n{}",
      kBody.size(), kBody);
  send(client.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
}

}  // namespace forebay::engine
