#include <fmt/format.h>

#include <flowrun/artifacts/blob_store.hpp>
#include <flowrun/support/error.hpp>

namespace flowrun {

namespace {

fs::path created(const fs::path& folder) {
  fs::create_directories(folder);
  return folder;
}

}  // namespace

fs::path BlobStore::fetch(const Digest& digest) const {
  read(digest, [](std::string_view) {});
  return path_of(digest);
}

void BlobStore::read(const Digest& digest, const ChunkHandler& handle) const {
  const fs::path path = path_of(digest);
  const auto lost = [&](std::string_view how) {
    return Error(fmt::format("the stored file {} is {}; make it again with `resume --from STEP`",
                             path.native(), how));
  };
  if (!fs::exists(path)) throw lost("missing");
  Hasher hasher;
  read_in_chunks(path, [&](std::string_view chunk) {
    hasher.update(chunk);
    handle(chunk);
  });
  if (hasher.finish() != digest) throw lost("damaged");
}

fs::path BlobStore::path_of(const Digest& digest) const {
  const std::string hex = digest.hex();
  return folder_ / hex.substr(0, 2) / hex.substr(2);
}

BlobWriter::BlobWriter(const BlobStore& store, const fs::path& staging)
    : store_(&store), file_(created(staging), 0444) {}

void BlobWriter::write(std::string_view bytes) {
  hasher_.update(bytes);
  file_.write(bytes);
}

Digest BlobWriter::commit() {
  const Digest digest = hasher_.finish();
  const fs::path path = store_->path_of(digest);
  if (fs::exists(path) && Digest::of_file(path) == digest) {
    sync_folder(path.parent_path());  // Its writer may have died before doing so.
  } else {
    create_folders(path.parent_path());
    file_.commit(path);
  }
  return digest;
}

}  // namespace flowrun
