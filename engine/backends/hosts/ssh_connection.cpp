#include "backends/hosts/ssh_connection.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/support/text.hpp>

#include "execution/environments.hpp"
#include "store/logs.hpp"

namespace flowrun::hosts {
namespace {

constexpr std::string_view installing_line = "flowrun-installing";
constexpr std::string_view send_line = "flowrun-send";

/// It goes to `sh` as input, so that the user's login shell has nothing to parse. It is one
/// command, so the shell has read all of it before anything else is sent.
std::string bootstrap_script(const ExecutorSettings& settings, const Program& agent) {
  const std::string announce = fmt::format(R"(printf '\n{}\n')", installing_line);
  const std::string receive = fmt::format(R"(printf '\n{}\n' && head -c {} >"$new")", send_line,
                                          fs::file_size(agent.file()));
  return fmt::format("{{\n{}{}exec \"$agent\" relay\n}}\n",
                     entering_script(settings.setup, settings.folder),
                     providing_script(agent, "agent", announce, receive));
}

}  // namespace

Program own_program(std::string_view name, const StoreFolder& store) {
  const fs::path original = this_program().parent_path() / name;
  const Digest digest = store.snapshot(original);
  return {{store.program(digest)}, digest, recipe_for_libraries(libraries_of(original))};
}

std::string entering_script(const std::string& setup, const std::string& folder) {
  return fmt::format(R"sh(cd
{{ :
{0}
}} </dev/null >&2
(umask 077 && mkdir -p {1}) && cd {1} || exit
)sh",
                     setup, shell_quoted(folder));
}

std::string providing_script(const Program& program, std::string_view variable,
                             std::string_view announce, std::string_view receive) {
  return fmt::format(
      R"sh({name}=$PWD/environments/{id}/programs/{digest}
if [ ! -x "${name}" ]; then
  {announce}
  {install} && mkdir -p "${{{name}%/*}}" && new=$(mktemp "${name}.XXXXXX") || exit
  {receive} && [ "$(sha256sum <"$new")" = '{digest}  -' ] && chmod +x "$new" &&
    ln "$new" "${name}" 2>/dev/null # Not mv: a host that shares the folder may be running it already.
  rm -f "$new"
fi
)sh",
      fmt::arg("name", variable), fmt::arg("id", environment_id(program.libraries)),
      fmt::arg("digest", program.code.hex()), fmt::arg("announce", announce),
      fmt::arg("install", install_script(program.libraries, R"("$PWD/environments")")),
      fmt::arg("receive", receive));
}

std::vector<std::string> ssh_command(const ExecutorSettings& settings) {
  std::vector<std::string> words{"ssh"};
  // The first value given for an option counts, so the user's come first.
  words.insert(words.end(), settings.ssh_options.begin(), settings.ssh_options.end());
  words.insert(words.end(), {"-T", "-oBatchMode=yes", "-oConnectTimeout=15",
                             "-oServerAliveInterval=10", "-oServerAliveCountMax=3"});
  return words;
}

SshConnection::SshConnection(const ExecutorSettings& settings, const std::string& host,
                             const Program& agent, std::stop_token stop,
                             const std::function<void()>& installing)
    : stop_(std::move(stop)) {
  auto [ours, theirs] = Socket::pair();
  Command command{.descriptors = {{STDIN_FILENO, theirs.get()},
                                  {STDOUT_FILENO, theirs.get()},
                                  {STDERR_FILENO, complaints_.descriptor.get()}},
                  .own_session = true};  // After Ctrl-C, ssh is still needed to stop the jobs.
  if (!host.empty()) {
    command.arguments = ssh_command(settings);
    command.arguments.push_back(host);
  }
  command.arguments.emplace_back("sh");
  process_.emplace(command);
  theirs.close();
  socket_ = std::move(ours);

  send(bootstrap_script(settings, agent));
  await_relay(agent, installing);
  facts_ = std::get<HostFacts>(ask_relay(Greet{settings.type, settings.runner_options}).answer);
}

void SshConnection::send_blobs(const std::set<Digest>& digests, const FileOf& file_of) {
  FindMissing question;
  for (const Digest& digest : digests) question.digests.emplace_back(digest.bytes());
  move_blobs(call(question), [&](const GetBlobs& next) {
    std::vector<Piece> pieces = read_pieces(next.digests, next.offset, file_of);
    call(PutBlobs{pieces});
    return pieces;
  });
}

void SshConnection::fetch_blobs(const std::vector<Artifact>& artifacts, const ArtifactStore& into) {
  Names missing = call(ListBlobs{artifacts});
  std::erase_if(missing, [&](const std::string& digest) {
    return into.blobs().adopt(Digest::from_bytes(digest));
  });
  const TemporaryFolder staging(into.scratch());
  PieceWriter writer(into.blobs(), staging.path());
  move_blobs(missing, [&](const GetBlobs& next) {
    std::vector<Piece> pieces = call(next);
    writer.write(pieces);
    return pieces;
  });
}

void SshConnection::await_relay(const Program& agent, const std::function<void()>& installing) {
  for (std::string line; line != ready_line;) {
    while (received_.find('\n') == std::string::npos) receive_more();
    line = received_.substr(0, received_.find('\n'));
    received_.erase(0, line.size() + 1);
    if (line == installing_line) installing();
    if (line == send_line)
      read_in_chunks(agent.file(), [&](std::string_view bytes) { send(bytes); });
  }
}

Response SshConnection::ask_relay(const Request& request) {
  send(pack(request));
  while (true) {
    std::string_view unread = received_;
    if (std::optional<Response> response = unpack<Response>(unread)) {
      received_.clear();
      if (!response->error.empty()) throw Error(response->error);
      return *std::move(response);
    }
    receive_more();
  }
}

void SshConnection::wait_until_ready(short event) {
  for (pollfd source{socket_.get(), event, 0}; ::poll(&source, 1, 50) <= 0;) {
    if (stop_.stop_requested()) throw Disconnected("flowrun gave up waiting");
  }
}

void SshConnection::send(std::string_view bytes) {
  while (!bytes.empty()) {
    wait_until_ready(POLLOUT);
    const ssize_t count =
        ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && errno != EAGAIN && errno != EINTR) fail();
    bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
}

void SshConnection::receive_more() {
  wait_until_ready(POLLIN);
  std::array<char, 1 << 16> buffer;
  const ssize_t count = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
  if (count <= 0) fail();
  received_.append(buffer.data(), static_cast<std::size_t>(count));
}

void SshConnection::fail() {
  process_->wait_for(std::chrono::seconds(1));
  const auto lines = last_lines(complaints_.path(), 5);
  throw Disconnected(lines.empty() ? "the connection closed"
                                   : fmt::to_string(fmt::join(lines, "; ")));
}

}  // namespace flowrun::hosts
