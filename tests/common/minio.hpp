#pragma once

#include <sys/socket.h>

#include <array>
#include <csignal>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/loopback.hpp>

#include "common/cli.hpp"

// A real S3 server, from tests/environment-servers.yml. FLOWRUN_SERVERS names the folder where that
// environment is installed.

/// Starts a `Minio`, in a test or in `SetUp`. If it cannot, the test is skipped, or fails if CI is
/// set.
#define REQUIRE_MINIO(minio)                                          \
  try {                                                               \
    (minio).start();                                                  \
  } catch (const ::flowrun::Error& error) {                           \
    ASSERT_FALSE(::flowrun::nonempty_variable("CI")) << error.what(); \
    GTEST_SKIP() << error.what();                                     \
  }                                                                   \
  static_assert(true)

namespace flowrun::testing {

/// A server on a free port of the loopback address, with its own folder and one empty bucket.
class Minio {
 public:
  static constexpr const char* bucket = "bucket";
  static constexpr const char* access_key = "testkey";
  static constexpr const char* secret_key = "testsecret";

  Minio() { fs::create_directories(data() / bucket); }

  /// Returns once it serves. After `stop` it has the same address and objects.
  void start() {
    const auto servers = nonempty_variable("FLOWRUN_SERVERS");
    if (!servers) throw Error("FLOWRUN_SERVERS is not set; tests/run installs MinIO and sets it");
    server_.emplace(Command{.arguments = {*servers + "/bin/minio", "server", "--quiet", "--address",
                                          fmt::format("127.0.0.1:{}", port_.number()),
                                          "--certs-dir", folder_.path() / "certs", data()},
                            .environment = {{"HOME", folder_.path()},
                                            // With it, MinIO accepts more than users' servers do.
                                            {"CI", std::nullopt},
                                            {"MINIO_ROOT_USER", access_key},
                                            {"MINIO_ROOT_PASSWORD", secret_key},
                                            {"MINIO_UPDATE", "off"},
                                            {"MINIO_CALLHOME_ENABLE", "off"},
                                            {"MINIO_BROWSER", "off"}}});
    const auto has_ended = [&] { return server_->process().wait_for({}).has_value(); };
    if (!eventually([&] { return has_ended() || is_ready(); }) || has_ended())
      throw Error("MinIO did not start: " + server_->out() + server_->err());
  }
  /// Kills it, as a crash would.
  void stop() { server_.reset(); }

  std::string endpoint() const { return fmt::format("http://127.0.0.1:{}", port_.number()); }
  /// Each object is a folder here, under its bucket and its key.
  fs::path data() const { return folder_.path() / "data"; }

  /// The `[store]` table of a flowrun.toml. More keys may follow it.
  std::string store_table(const std::string& address = "s3://bucket/blobs") const {
    return fmt::format("[store]\nblobs = '{}'\nendpoint = '{}'\n", address, endpoint());
  }

  /// Gives a client this server's credentials, and keeps it from looking anywhere else.
  EnvironmentChanges variables() const {
    EnvironmentChanges changes{{"AWS_ACCESS_KEY_ID", access_key},
                               {"AWS_SECRET_ACCESS_KEY", secret_key},
                               {"AWS_EC2_METADATA_DISABLED", "true"},
                               {"AWS_CONFIG_FILE", folder_.path() / "config"},
                               {"AWS_SHARED_CREDENTIALS_FILE", folder_.path() / "credentials"},
                               {"AWS_ENDPOINT_URL", endpoint()},
                               {"no_proxy", "127.0.0.1"}};
    for (char** entry = environ; *entry; ++entry) {
      const std::string text = *entry;
      if (text.starts_with("AWS_")) changes.try_emplace(text.substr(0, text.find('=')));
    }
    return changes;
  }
  void add_variables_to(EnvironmentChanges& environment) const {
    for (const auto& [name, value] : variables()) environment[name] = value;
  }

 private:
  bool is_ready() const {
    const Descriptor socket = connect_to_loopback(port_.number());
    constexpr std::string_view request =
        "GET /minio/health/cluster HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n";
    std::array<char, 64> answer{};
    return socket && ::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL) > 0 &&
           std::string_view(answer.data(), read_some(socket.get(), answer, "MinIO's answer"))
                   .find(" 200 ") != std::string_view::npos;
  }

  TemporaryFolder folder_;
  ReservedPort port_;
  std::optional<Started> server_;
};

}  // namespace flowrun::testing
