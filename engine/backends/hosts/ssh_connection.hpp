#pragma once

#include <stop_token>

#include <flowrun/support/linux.hpp>

#include "backends/hosts/connection.hpp"
#include "protocol/frames.hpp"
#include "store/store_folder.hpp"

namespace flowrun::hosts {

/// One of flowrun's own programs, such as "flowrun-agent". It is copied into the store, since the
/// checkout may be rebuilt before a connection has to be made again.
Program own_program(std::string_view name, const StoreFolder& store);

/// Shell commands that run the executor's `setup`, and then enter its folder.
std::string entering_script(const std::string& setup, const std::string& folder);

/// Shell commands for the executor's folder that set `variable` to the program's path. If it is
/// missing, they run `announce`, install its libraries, and have `receive` write it to "$new".
std::string providing_script(const Program& program, std::string_view variable,
                             std::string_view announce, std::string_view receive);

/// `ssh` with the executor's options, to be followed by more options, a host and a command.
std::vector<std::string> ssh_command(const ExecutorSettings& settings);

/// The way to the relay on one host, over ssh unless the host is this machine.
class SshConnection : public Connection {
 public:
  /// Installs the relay if need be, calling `installing` before anything slow. The constructor and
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
