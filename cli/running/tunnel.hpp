#pragma once

#include <flowrun/support/process.hpp>

#include "config/config.hpp"

namespace flowrun::cli {

/// Brings a port of a task's machine to this one's loopback address, over ssh.
class Tunnel {
 public:
  /// `host` is the executor's, and `node` Slurm's. Without a `port` it takes a free one. Returns
  /// once it is open, or throws.
  Tunnel(const ExecutorSettings& settings, const std::string& host, const std::string& node,
         int their_port, std::optional<int> port);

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

}  // namespace flowrun::cli
