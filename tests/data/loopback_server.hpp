#pragma once

#include <memory>
#include <string>

#include <flowrun/support/loopback.hpp>

namespace flowrun::testing {

/// A web server on a free port of this machine. A path that it was not told of gets a 404.
class LoopbackServer {
 public:
  LoopbackServer();
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;
  ~LoopbackServer();

  /// "http://127.0.0.1:PORT".
  std::string address() const;
  int request_count() const;

  void serve(const std::string& path, const std::string& body);
  void redirect(const std::string& path, const std::string& target);
  /// Sends half of the body, then hangs up.
  void truncate(const std::string& path, const std::string& body);
  /// Sends half of the body, then nothing for as long as the server lives.
  void stall(const std::string& path, const std::string& body);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A port that refuses connections, held so that no other program can take it.
class ClosedPort {
 public:
  std::string address() const;

 private:
  ReservedPort port_;
};

}  // namespace flowrun::testing
