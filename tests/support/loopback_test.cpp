#include <sys/socket.h>

#include <netinet/in.h>

#include <flowrun/support/loopback.hpp>

#include "common/throws.hpp"

namespace flowrun {
namespace {

TEST(Loopback, AReservedPortRefusesConnectionsUntilAServerListensThere) {
  const ReservedPort port;
  EXPECT_NE(free_port(), port.number());
  EXPECT_FALSE(connect_to_loopback(port.number()));

  const Descriptor server(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<std::uint16_t>(port.number())),
                            .sin_addr = {htonl(INADDR_LOOPBACK)},
                            .sin_zero = {}};
  ASSERT_EQ(::setsockopt(server.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), 0);
  ASSERT_EQ(::bind(server.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  ASSERT_EQ(::listen(server.get(), 1), 0);
  EXPECT_TRUE(connect_to_loopback(port.number()));
}

}  // namespace
}  // namespace flowrun
