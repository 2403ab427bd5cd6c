#pragma once

#include <stop_token>

#include <flowrun/support/error.hpp>

#include "remote/messages.hpp"
#include "worker/socket.hpp"

namespace flowrun::hosts {

/// The host cannot be reached just now.
class Disconnected : public Error {
 public:
  using Error::Error;
};

/// An executable, ready to travel.
struct Program {
  fs::path file;
  Digest digest;
  /// The recipe of the conda packages that it needs.
  std::string libraries;

  static Program at(const fs::path& file);
};

/// `ssh` with the executor's options, to be followed by more options, a host and a command.
std::vector<std::string> ssh_command(const ExecutorSettings& settings);

/// The way to the relay on one host, over ssh unless the host is this machine.
class Connection {
 public:
  /// Installs the relay there if need be, and calls `installing` before anything slow. This and
  /// every call throw `Disconnected`, also when asked to stop.
  Connection(const ExecutorSettings& settings, const std::string& host, const Program& agent,
             std::stop_token stop, const std::function<void()>& installing);

  const HostFacts& facts() const { return facts_; }

  /// Throws `Error` if the relay could not do it.
  template <class Question>
  Question::Answer call(Question question) {
    return std::get<typename Question::Answer>(exchange(std::move(question)).answer);
  }

 private:
  Response exchange(const Request& request);
  void await_relay(const Program& agent, const std::function<void()>& installing);
  void wait_until_ready(short event);
  void send(std::string_view bytes);
  void receive_more();
  [[noreturn]] void fail();

  std::stop_token stop_;
  /// What ssh and the host print, to explain a failure.
  Descriptor complaints_;
  std::optional<Process> process_;
  Socket socket_;
  std::string received_;
  HostFacts facts_;
};

}  // namespace flowrun::hosts
