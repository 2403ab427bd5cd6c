#pragma once

#include <set>

#include <flowrun/artifacts/store.hpp>
#include <flowrun/support/error.hpp>

#include "remote/messages.hpp"

namespace flowrun::hosts {

/// The host cannot be reached just now.
class Disconnected : public Error {
 public:
  using Error::Error;
};

/// Says where a blob's bytes are.
using FileOf = std::function<fs::path(const Digest&)>;

/// The way to the jobs of one host. Every call may throw `Disconnected`.
class Connection {
 public:
  virtual ~Connection() = default;

  virtual const HostFacts& facts() const = 0;

  /// Throws `Error` if the host could not do it.
  template <class Question>
  Question::Answer call(Question question) {
    return std::get<typename Question::Answer>(exchange(std::move(question)).answer);
  }

  /// These two move only what the other side lacks.
  virtual void send_blobs(const std::set<Digest>& digests, const FileOf& file_of) = 0;
  virtual void fetch_blobs(const std::vector<Artifact>& artifacts, const ArtifactStore& into) = 0;

  /// The caller needs the host no more. A rented one is given back, unless it holds jobs.
  virtual void leave() {}

 protected:
  virtual Response exchange(const Request& request) = 0;
};

}  // namespace flowrun::hosts
