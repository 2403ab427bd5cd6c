#include "backends/hosts/connection.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include <flowrun/artifacts/values.hpp>

namespace flowrun::hosts {

template <class T>
std::string pack(const T& value) {
  const std::string cbor = encode(value);
  const std::uint64_t size = cbor.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + cbor;
}

template <class T>
std::optional<T> unpack(std::string_view& bytes) {
  std::uint64_t size = 0;
  if (bytes.size() < sizeof size) return std::nullopt;
  bytes.copy(reinterpret_cast<char*>(&size), sizeof size);
  if (bytes.size() - sizeof size < size) return std::nullopt;
  T value = decode<T>(bytes.substr(sizeof size, size));
  bytes.remove_prefix(sizeof size + size);
  return value;
}

std::vector<Artifact> artifacts_in(const Executor::Event& event) {
  std::vector<Artifact> artifacts;
  if (const Checkpoint* checkpoint = checkpoint_in(event)) artifacts = checkpoint->artifacts();
  if (const auto* ended = std::get_if<Executor::Ended>(&event))
    artifacts = ended->result.artifacts();
  std::erase_if(artifacts, [](const Artifact& artifact) { return artifact.inline_envelope(); });
  return artifacts;
}

void drop_older_checkpoints(std::vector<Executor::Event>& events) {
  auto checkpoints = std::ranges::count_if(events, checkpoint_in);
  std::erase_if(events,
                [&](const auto& event) { return checkpoint_in(event) && --checkpoints > 0; });
}

#define FLOWRUN_PACKED(Type)              \
  template std::string pack(const Type&); \
  template std::optional<Type> unpack(std::string_view&)  // NOLINT(bugprone-macro-parentheses)

FLOWRUN_PACKED(Request);
FLOWRUN_PACKED(Response);
FLOWRUN_PACKED(JobSpec);
FLOWRUN_PACKED(Executor::Event);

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
