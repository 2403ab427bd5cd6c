#pragma once

#include <flowrun/artifacts/blob_store.hpp>

#include "remote/messages.hpp"

// Blobs on their way between a store and a host, in either direction.

namespace flowrun::hosts {

/// At most `most` bytes of a file, from `offset` on.
std::string read_part(const fs::path& file, std::uint64_t offset, std::size_t most);

/// The next pieces of the blobs that fit in one message. `file_of` says where a blob is.
std::vector<Piece> read_pieces(std::span<const std::string> digests, std::uint64_t offset,
                               const std::function<fs::path(const Digest&)>& file_of);

/// Has `move` carry the next pieces, and give them, until all the blobs have gone.
void move_blobs(std::span<const std::string> digests,
                const std::function<std::vector<Piece>(const GetBlobs&)>& move);

/// Puts pieces together into a store.
class PieceWriter {
 public:
  PieceWriter(const BlobStore& store, fs::path staging)
      : store_(&store), staging_(std::move(staging)) {}

  /// Throws if a blob does not have its digest.
  void write(const std::vector<Piece>& pieces);

 private:
  const BlobStore* store_;
  fs::path staging_;
  std::optional<BlobWriter> blob_;
};

}  // namespace flowrun::hosts
