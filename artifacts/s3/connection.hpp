#pragma once

#include <atomic>
#include <chrono>
#include <memory>

#include <aws/s3/S3Client.h>

#include <flowrun/artifacts/blob_store.hpp>
#include <flowrun/support/error.hpp>

namespace flowrun::s3 {

/// The server did not answer, or answered that it cannot serve for now.
class Unreachable : public Error {
 public:
  using Error::Error;
};

/// The server answered, and would give the same answer again.
class Refused : public Error {
 public:
  explicit Refused(const Aws::S3::S3Error& error);

  /// S3's name for it, such as "NoSuchKey".
  bool is(std::string_view code) const { return code_ == code; }

 private:
  std::string code_;
};

/// A signed way to one server, which outlasts its outages. Threads may share it.
class Connection {
 public:
  /// Throws if no credentials are found.
  explicit Connection(const BlobPlace& place);

  const Aws::S3::S3Client& client() const { return *client_; }
  /// For each call to `persist`, counted from its first failure.
  void set_patience(std::chrono::milliseconds patience) { patience_ = patience; }

  /// Repeats `send(client)` until its outcome is a success, and returns the result.
  /// Throws `Refused` at once, or `Unreachable` when out of patience.
  template <class Send>
  auto persist(Send send) {
    for (Backoff backoff;;) {
      auto outcome = send(*client_);
      if (outcome.IsSuccess()) {
        has_warned_ = false;
        return outcome.GetResultWithOwnership();
      }
      wait_or_throw(outcome.GetError(), backoff);
    }
  }

 private:
  struct Backoff {
    std::optional<std::chrono::steady_clock::time_point> deadline;
    std::chrono::milliseconds pause{50};
  };

  void wait_or_throw(const Aws::S3::S3Error& error, Backoff& backoff);

  /// For messages.
  std::string server_;
  std::unique_ptr<Aws::S3::S3Client> client_;
  std::chrono::milliseconds patience_{};
  std::atomic<bool> has_warned_ = false;
};

}  // namespace flowrun::s3
