#pragma once

#include <stop_token>

#include <flowrun/support/linux.hpp>

#include "backends/hosts/connection.hpp"
#include "backends/hosts/installing.hpp"
#include "protocol/socket.hpp"

namespace flowrun::hosts {

/// `ssh` with the executor's options, to be followed by more options, a host and a command.
std::vector<std::string> ssh_command(const ExecutorSettings& settings);

/// The way to the relay on one host, over ssh unless the host is this machine.
class SshConnection : public Connection {
 public:
  /// Installs the relay there if need be, and calls `installing` before anything slow. This and
  /// every call throw `Disconnected` also when asked to stop.
  SshConnection(const ExecutorSettings& settings, const std::string& host, const Program& agent,
                std::stop_token stop, const std::function<void()>& installing);

  const HostFacts& facts() const override { return facts_; }
  void send_blobs(const std::set<Digest>& digests, const FileOf& file_of) override;
  void fetch_blobs(const std::vector<Artifact>& artifacts, const ArtifactStore& into) override;

 protected:
  Response exchange(const Request& request) override { return ask_relay(request); }

 private:
  Response ask_relay(const Request& request);
  void await_relay(const Program& agent, const std::function<void()>& installing);
  void wait_until_ready(short event);
  void send(std::string_view bytes);
  void receive_more();
  [[noreturn]] void fail();

  std::stop_token stop_;
  /// What ssh and the host print, to explain a failure.
  MemoryFile complaints_;
  std::optional<Process> process_;
  Socket socket_;
  std::string received_;
  HostFacts facts_;
};

}  // namespace flowrun::hosts
