#include "running/tunnel.hpp"

#include <unistd.h>

#include <fmt/format.h>

#include <flowrun/support/loopback.hpp>

#include "remote/ssh_connection.hpp"

namespace flowrun::cli {
namespace {

using namespace std::chrono_literals;

bool is_listening(int port) { return static_cast<bool>(connect_to_loopback(port)); }

}  // namespace

Tunnel::Tunnel(const ExecutorSettings& settings, const std::string& host, const std::string& node,
               int their_port, std::optional<int> port)
    : port_(port ? *port : free_port()), words_(hosts::ssh_command(settings)) {
  // Whatever listens there would be sent the token.
  if (is_listening(port_)) throw Error(fmt::format("the port {} is in use", port_));
  const bool is_slurm = settings.type == ExecutorSettings::Type::slurm;
  if (is_slurm && !host.empty()) words_.insert(words_.end(), {"-J", host});
  // `cat` ends with its input, so the tunnel cannot outlive this process.
  words_.insert(words_.end(), {"-oExitOnForwardFailure=yes", "-L",
                               fmt::format("127.0.0.1:{}:127.0.0.1:{}", port_, their_port), "--",
                               is_slurm ? node : host, "cat"});
  start();
  while (!is_listening(port_)) {
    if (ssh_->wait_for(20ms)) throw Error("ssh cannot open a tunnel; its reason is above");
  }
}

void Tunnel::keep_up() {
  if (ssh_->wait_for(0ms) && std::chrono::steady_clock::now() > started_ + 5s) start();
}

void Tunnel::start() {
  started_ = std::chrono::steady_clock::now();
  ssh_.emplace(Command{
      .arguments = words_,
      .descriptors = {{STDIN_FILENO, input_.read_end.get()}, {STDOUT_FILENO, STDERR_FILENO}},
      .own_session = true});
}

}  // namespace flowrun::cli
