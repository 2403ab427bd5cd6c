#pragma once

// Internal to flowrun: any release may change what is here.

#include <flowrun/support/files.hpp>

namespace flowrun {

/// A TCP port of 127.0.0.1 that refuses connections, and that the kernel picks for nobody else
/// while this lives. A server that is told its number, and sets SO_REUSEADDR, can listen there.
class ReservedPort {
 public:
  ReservedPort();
  int number() const { return number_; }

 private:
  Descriptor socket_;
  int number_ = 0;
};

/// Returns a port that was free a moment ago.
inline int free_port() { return ReservedPort().number(); }

/// A socket connected to that port of 127.0.0.1, or none if nothing listens there.
Descriptor connect_to_loopback(int port);

}  // namespace flowrun
