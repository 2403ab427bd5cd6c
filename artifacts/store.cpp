#include <sys/stat.h>

#include <cstdlib>

#include <flowrun/artifacts/store.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/stamps.hpp>

namespace flowrun {
namespace {

/// Up to this size, a payload is part of its envelope, which saves a file.
constexpr std::size_t largest_embedded_payload = std::size_t{64} << 10;
/// Up to this size, an envelope is part of its handle, which saves touching the disk at all.
constexpr std::size_t largest_inline_envelope = 1024;

constexpr std::uint64_t smallest_moved_file = std::uint64_t{16} << 20;

/// Whether only `folder` leads to the file, and it looks as a file that is made there does.
bool belongs_to(const fs::path& folder, const fs::path& file) {
  struct stat ours{};
  struct stat facts{};
  return ::stat(folder.c_str(), &ours) == 0 && ::stat(file.c_str(), &facts) == 0 &&
         facts.st_nlink == 1 && facts.st_dev == ours.st_dev && facts.st_uid == ours.st_uid &&
         facts.st_gid == ours.st_gid && (facts.st_mode & S_IXUSR) == 0 &&
         *fs::canonical(file).lexically_relative(fs::canonical(folder)).begin() != "..";
}

}  // namespace

struct ArtifactStore::Batch {
  static constexpr std::size_t most_bytes = std::size_t{32} << 20;

  std::map<Digest, std::string> blobs{};
  std::size_t bytes = 0;
};

void ArtifactStore::in_batches(FunctionRef<void(ArtifactStore&)> write) const {
  Batch batch;
  ArtifactStore gathering = *this;
  gathering.batch_ = &batch;
  write(gathering);
  blobs_.add_all(batch.blobs, scratch_);
}

Artifact ArtifactStore::put_file(Envelope envelope, const fs::path& file) {
  if (envelope.size < smallest_moved_file || change_time_of(file) > step_ended_ ||
      !belongs_to(scratch_, file) || !has_no_writer(file))
    return put(std::move(envelope), [&](const ChunkHandler& out) { read_in_chunks(file, out); });
  envelope.size = fs::file_size(file);
  envelope.blob = blobs_.add_without_copying(fs::canonical(file), scratch_);
  return put_envelope(envelope);
}

Artifact ArtifactStore::put(Envelope envelope, const Producer& produce) {
  std::optional<BlobWriter> blob;
  envelope.size = 0;
  envelope.data.clear();
  produce([&](std::string_view chunk) {
    envelope.size += chunk.size();
    if (envelope.size <= largest_embedded_payload) {
      envelope.data += chunk;
      return;
    }
    if (!blob) blob.emplace(blobs_, scratch_).write(std::exchange(envelope.data, {}));
    blob->write(chunk);
  });
  envelope.blob = blob ? std::optional(blob->commit()) : std::nullopt;
  return put_envelope(envelope);
}

Artifact ArtifactStore::put_envelope(const Envelope& envelope) {
  std::string encoded = envelope.encode();
  const bool self_contained = !envelope.blob && envelope.references.empty();
  if (self_contained && encoded.size() <= largest_inline_envelope) {
    return Artifact::inlined(std::move(encoded));
  }
  if (batch_) {
    const Digest digest = Digest::of(encoded);
    batch_->bytes += encoded.size();
    batch_->blobs.emplace(digest, std::move(encoded));
    if (batch_->bytes > Batch::most_bytes)
      blobs_.add_all(std::exchange(*batch_, {}).blobs, scratch_);
    return Artifact::stored(digest);
  }
  BlobWriter writer(blobs_, scratch_);
  writer.write(encoded);
  return Artifact::stored(writer.commit());
}

Artifact ArtifactStore::put(Envelope envelope, std::string_view payload) {
  std::string masked;
  const bool is_value = envelope.format == formats::value || envelope.format == formats::pickle;
  const bool may_be_masked = is_value || !envelope.file_name.empty();
  envelope.preview = secrets_.masked(std::move(envelope.preview));
  if (secrets_.found_in(envelope.head)) envelope.head.clear();
  if (const auto name = may_be_masked ? secrets_.found_in(payload) : std::nullopt) {
    on_secret_(*name, envelope.file_name);
    if (is_value) {
      payload = masked = secrets_.masked(std::string(payload));
      envelope.preview = "(holds the secret " + *name + ")";
    } else {
      payload = masked = secrets_.with_placeholders(std::string(payload));
    }
  }
  return put(std::move(envelope), [&](const ChunkHandler& handle) { handle(payload); });
}

Envelope ArtifactStore::envelope(const Artifact& artifact) const {
  if (const std::string* encoded = artifact.inline_envelope()) return Envelope::decode(*encoded);
  std::string encoded;
  blobs_.read(artifact.digest(), [&](std::string_view chunk) { encoded += chunk; });
  return Envelope::decode(encoded);
}

Payload ArtifactStore::payload(const Envelope& envelope) const {
  if (envelope.blob) {
    const auto file = std::make_shared<const MappedFile>(blobs_.fetch(*envelope.blob));
    return {file->bytes(), file};
  }
  const auto copy = std::make_shared<const std::string>(envelope.data);
  return {*copy, copy};
}

void ArtifactStore::read(const Envelope& envelope, const ChunkHandler& handle) const {
  if (envelope.blob) {
    blobs_.read(*envelope.blob, handle);
  } else {
    handle(envelope.data);
  }
}

fs::path ArtifactStore::new_folder() const {
  fs::create_directories(scratch_);
  std::string path = scratch_ / "XXXXXX";
  if (!::mkdtemp(path.data())) throw_system_error("create a folder in", scratch_.native());
  return path;
}

std::set<Digest> blobs_of(const ArtifactStore& store, std::span<const Artifact> artifacts,
                          const std::function<void(const Digest&)>& before_reading) {
  std::vector<Digest> unread;
  for (const Artifact& artifact : artifacts) {
    if (!artifact.inline_envelope()) unread.push_back(artifact.digest());
  }
  std::set<Digest> envelopes;
  std::set<Digest> payloads;
  while (!unread.empty()) {
    const Digest digest = unread.back();
    unread.pop_back();
    if (!envelopes.insert(digest).second) continue;
    if (before_reading) before_reading(digest);
    const Envelope envelope = store.envelope(Artifact::stored(digest));
    if (envelope.blob) payloads.insert(*envelope.blob);
    unread.insert(unread.end(), envelope.references.begin(), envelope.references.end());
  }
  envelopes.merge(payloads);
  return envelopes;
}

void free_replaced(const ArtifactStore& store, const BlobOwner& owner, const Artifact& replaced,
                   std::span<const Artifact> successors) {
  if (owner.name.empty() || replaced.inline_envelope()) return;
  std::set<Digest> blobs = blobs_of(store, {&replaced, 1});
  for (const Digest& needed : blobs_of(store, successors)) blobs.erase(needed);
  store.blobs().free(owner, blobs);
}

}  // namespace flowrun
