#pragma once

#include "base/address.h"
#include "base/files.h"

namespace forebay::engine {

// The SQL port. It does not block, because the supervisor and the engine may both be accepting from it.
class Listener final {
 public:
  explicit Listener(Address address);

  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] int fd() const { return socket_.get(); }

  // Tells one waiting client, if there is any, that the engine is down.
  void TurnAway() const;

 private:
  Address address_;
  Descriptor socket_;
};

}  // namespace forebay::engine
