#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include <fmt/format.h>

#include <flowrun/artifacts/bucket_client.hpp>
#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/user.hpp>

namespace flowrun {

bool send_packet(int socket, std::string_view bytes) {
  while (::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL) < 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

std::optional<std::string> receive_packet(int socket) {
  std::string packet(std::size_t{1} << 16, '\0');
  packet.resize(read_some(socket, packet, "the connection to flowrun-s3"));
  return packet.empty() ? std::nullopt : std::optional(std::move(packet));
}

void BucketClient::start() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw_system_error("create a socket");
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  // The helper stays in our session, so that Ctrl-C ends a wait for the server.
  process_.emplace(Command{.arguments = {program_, place_.address, place_.endpoint, place_.region},
                           .descriptors = {{bucket_socket, theirs.get()}}});
}

BucketReply BucketClient::ask(const BucketRequest& request) {
  const std::scoped_lock lock(mutex_);
  const std::string packet = encode(request);
  if (!process_ || !send_packet(socket_.get(), packet)) {
    start();
    send_packet(socket_.get(), packet);
  }
  for (pollfd source{socket_.get(), POLLIN, 0}; ::poll(&source, 1, 100) <= 0;) {
    if (!is_interrupted()) continue;
    process_.reset();  // A late reply would be taken for the next request's.
    throw Interrupted("gave up waiting for " + place_.address);
  }
  if (const auto reply = receive_packet(socket_.get())) return decode<BucketReply>(*reply);
  throw Error(fmt::format("cannot use {}: {} {}", place_.address, program_.native(),
                          process_->wait().describe()));
}

}  // namespace flowrun
