#include "running/tunnel.hpp"

#include <unistd.h>

#include <fmt/format.h>

#include <flowrun/support/loopback.hpp>
#include <flowrun/support/text.hpp>

#include "console.hpp"

namespace flowrun::cli {
namespace {

using namespace std::chrono_literals;

bool is_listening(int port) { return static_cast<bool>(connect_to_loopback(port)); }

}  // namespace

Tunnel::Tunnel(const Backend::SshRoute& route, int their_port, std::optional<int> port)
    : port_(port ? *port : free_port()), words_(route.command) {
  // Whatever listens there would be sent the token.
  if (is_listening(port_)) throw Error(fmt::format("the port {} is in use", port_));
  // `cat` ends with its input, so the tunnel cannot outlive this process.
  words_.insert(words_.end(), {"-oExitOnForwardFailure=yes", "-L",
                               fmt::format("127.0.0.1:{}:127.0.0.1:{}", port_, their_port), "--",
                               route.host, "cat"});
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

Mirror::Mirror(const Backend::SshRoute& route, std::string folder) : folder_(std::move(folder)) {
  for (const std::string& word : route.command) ssh_ += shell_quoted(word) + " ";
  ssh_ += shell_quoted(route.host);
  if (!pipe("tar -c .", "tar -x && touch ~/.flowrun-pulling", true))
    throw Error(fmt::format("cannot copy {} to {}", folder_, route.host));
}

bool Mirror::pipe(const std::string& local, const std::string& remote, bool outwards) const {
  const std::string enter =
      fmt::format("cd && mkdir -p -- {0} && cd -- {0} && ", shell_quoted(folder_));
  const std::string there = ssh_ + " " + shell_quoted(enter + remote);
  const std::string here = "(" + enter + local + ")";
  const std::string script = outwards ? here + " | " + there : there + " </dev/null | " + here;
  return run_and_capture(
             {.arguments = {"bash", "-o", "pipefail", "-c", script}, .own_session = true})
      .status.ok();
}

bool Mirror::pull() {
  // The marks say when the last whole copy began, and when this one did.
  const std::string advance =
      was_last_pull_whole_ ? "mv ~/.flowrun-pulling ~/.flowrun-pulled; " : "";
  const bool is_whole = pipe("tar -x",
                             "{ " + advance +
                                 "touch ~/.flowrun-pulling; } && find . -type f "
                                 "-cnewer ~/.flowrun-pulled -print0 | tar -c --null -T -",
                             false);
  if (std::exchange(was_last_pull_whole_, is_whole) && !is_whole)
    tell(fmt::format("flowrun: the newest changes to {} could not be copied here\n", folder_));
  next_pull_ = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  return is_whole;
}

void Mirror::keep_up() {
  if (std::chrono::steady_clock::now() >= next_pull_) pull();
}

}  // namespace flowrun::cli
