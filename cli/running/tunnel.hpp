#pragma once

#include <flowrun/support/process.hpp>

#include "backends/backend.hpp"

namespace flowrun::cli {

/// Brings a port of a task's machine to this one's loopback address, over ssh.
class Tunnel {
 public:
  /// Without a `port` it takes a free one. Returns
  /// once it is open, or throws.
  Tunnel(const Backend::SshRoute& route, int their_port, std::optional<int> port);

  int port() const { return port_; }
  /// Opens it again if the connection has broken.
  void keep_up();

 private:
  void start();

  int port_;
  std::vector<std::string> words_;
  Pipe input_ = make_pipe();
  std::optional<Process> ssh_;
  std::chrono::steady_clock::time_point started_;
};

/// Keeps a folder of a machine that will not last on this one too. A relative path is from the
/// home folder, on both. Deleting is not mirrored.
class Mirror {
 public:
  /// Copies what is here to the machine, or throws.
  Mirror(const Backend::SshRoute& route, std::string folder);

  /// Copies back what has changed there, and tells whether it could.
  bool pull();
  /// The same, every ten seconds.
  void keep_up();

 private:
  /// Runs `local | remote`, or the reverse, each in its own copy of the folder.
  bool pipe(const std::string& local, const std::string& remote, bool outwards) const;

  std::string ssh_;
  std::string folder_;
  bool was_last_pull_whole_ = true;
  std::chrono::steady_clock::time_point next_pull_;
};

}  // namespace flowrun::cli
