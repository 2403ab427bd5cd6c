#include "backends/hosts/connection.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <flowrun/support/error.hpp>

namespace flowrun::hosts {

std::string read_part(const fs::path& file, std::uint64_t offset, std::size_t most) {
  // Opened first, which makes a network file system tell the true size.
  const Descriptor source = open_file(file, O_RDONLY);
  const auto size = static_cast<std::uint64_t>(::lseek(source.get(), 0, SEEK_END));
  std::string bytes(std::min<std::uint64_t>(most, size - std::min(size, offset)), '\0');
  ::lseek(source.get(), static_cast<off_t>(offset), SEEK_SET);
  for (std::size_t done = 0; done < bytes.size();) {
    const std::size_t count =
        read_some(source.get(), std::span(bytes).subspan(done), file.native());
    if (count == 0) bytes.resize(done);
    done += count;
  }
  return bytes;
}

std::vector<Piece> read_pieces(std::span<const std::string> digests, std::uint64_t offset,
                               const std::function<fs::path(const Digest&)>& file_of) {
  std::vector<Piece> pieces;
  std::size_t room = message_size;
  for (const std::string& digest : digests) {
    std::string bytes = read_part(file_of(Digest::from_bytes(digest)), offset, room);
    room -= bytes.size();
    pieces.push_back({digest, std::exchange(offset, 0), std::move(bytes), room > 0});
    if (room == 0) break;
  }
  return pieces;
}

void move_blobs(std::span<const std::string> digests,
                const std::function<std::vector<Piece>(const GetBlobs&)>& move) {
  constexpr std::size_t most_at_once = 1000;
  for (std::uint64_t offset = 0; !digests.empty();) {
    const auto next = digests.first(std::min(digests.size(), most_at_once));
    for (const Piece& piece : move({{next.begin(), next.end()}, offset})) {
      offset = piece.is_last ? 0 : piece.offset + piece.bytes.size();
      if (piece.is_last) digests = digests.subspan(1);
    }
  }
}

void PieceWriter::write(const std::vector<Piece>& pieces) {
  for (const Piece& piece : pieces) {
    if (piece.offset == 0) blob_.emplace(*store_, staging_);
    blob_.value().write(piece.bytes);
    if (!piece.is_last) continue;
    const Digest expected = Digest::from_bytes(piece.digest);
    if (blob_->commit() != expected) throw Error("the blob " + expected.hex() + " arrived damaged");
    blob_.reset();
  }
}

}  // namespace flowrun::hosts
