#include <sys/socket.h>

#include <cerrno>

#include <flowrun/artifacts/bucket_protocol.hpp>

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

}  // namespace flowrun
