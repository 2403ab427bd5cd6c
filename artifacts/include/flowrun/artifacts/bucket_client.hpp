#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include <flowrun/artifacts/blob_store.hpp>
#include <flowrun/support/files.hpp>
#include <flowrun/support/process.hpp>

// Internal to flowrun: any release may change what is here.

// What a process and its flowrun-s3 say to each other: a request, then its reply, each one packet
// on a local socket. The bytes of blobs pass through files.

namespace flowrun {

/// flowrun-s3's end of the connection.
inline constexpr int bucket_socket = 3;

struct BucketRequest {
  enum class Verb : std::uint8_t {
    find,
    download,
    upload,
    /// Removes every object whose name starts with `name`.
    clear,
    /// Writes a vector of the `BucketObject`s whose names start with `name` to `file`.
    list,
    /// Removes the objects that the vector of names in `file` lists.
    remove
  };

  Verb verb = Verb::find;
  /// The object's key within the prefix.
  std::string name{};
  /// For a download or a list, this file must already exist.
  std::string file{};
  std::int64_t patience_milliseconds = 0;

  void serialize(auto& archive) { archive(verb, name, file, patience_milliseconds); }
};

struct BucketObject {
  std::string name{};
  std::uint64_t size = 0;
  /// In seconds since 1970, by the server's clock.
  std::int64_t modified = 0;

  void serialize(auto& archive) { archive(name, size, modified); }
};

struct BucketReply {
  enum class Outcome : std::uint8_t {
    done,
    /// There is no such object.
    absent,
    /// More patience might have helped.
    unreachable,
    failed
  };

  Outcome outcome = Outcome::done;
  std::string error{};

  void serialize(auto& archive) { archive(outcome, error); }
};

/// False if the other end is gone.
bool send_packet(int socket, std::string_view bytes);
/// Nothing once the other end is gone.
std::optional<std::string> receive_packet(int socket);

/// Reaches one bucket through a flowrun-s3 of its own, which starts with the first request.
class BucketClient {
 public:
  BucketClient(BlobPlace place, fs::path program)
      : place_(std::move(place)), program_(std::move(program)) {}

  const BlobPlace& place() const { return place_; }
  /// Sends the request and waits for its reply. Threads take turns.
  BucketReply ask(const BucketRequest& request);

 private:
  void start();

  BlobPlace place_;
  fs::path program_;
  std::mutex mutex_;
  std::optional<Process> process_;
  Descriptor socket_;
};

}  // namespace flowrun
