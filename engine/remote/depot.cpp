#include "remote/depot.hpp"

#include <fcntl.h>

#include <algorithm>

#include <fmt/format.h>

#include <flowrun/artifacts/blob_name.hpp>
#include <flowrun/artifacts/references.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun::hosts {

using Verb = BucketRequest::Verb;

Depot::Depot(const BlobPlace& place, const fs::path& program, const fs::path& scratch,
             std::chrono::milliseconds patience)
    : client_(place, program),
      staging_(scratch),
      parcel_(staging_.path() / "parcel"),
      patience_(patience) {
  write_file(parcel_, "");
}

bool Depot::ask(Verb verb, const std::string& name, const fs::path& file) {
  BucketReply reply;
  try {
    reply = client_.ask({verb, name, file, patience_.count()});
  } catch (const Error& error) {  // As when Ctrl-C has ended its process.
    throw Disconnected(error.what());
  }
  if (reply.outcome == BucketReply::Outcome::unreachable) throw Disconnected(reply.error);
  if (!reply.error.empty()) throw Error(reply.error);
  return reply.outcome == BucketReply::Outcome::done;
}

void Depot::put(const std::string& name, std::string_view bytes) {
  write_all(open_file(parcel_, O_WRONLY | O_TRUNC).get(), bytes, parcel_.native());
  ask(Verb::upload, name, parcel_);
}

std::optional<std::string> Depot::get(const std::string& name) {
  if (!ask(Verb::download, name, parcel_)) return std::nullopt;
  return read_file(parcel_);
}

void Depot::clear(const std::string& start) { ask(Verb::clear, start); }

void Depot::examine() {
  const std::string name = "jobs/trial-" + random_name();
  put(name, "trial");
  if (get(name) != "trial") throw Error("the bucket did not keep what was put there");
  clear(name);
}

void Depot::send_blobs(const std::set<Digest>& digests, const FileOf& file_of) {
  for (const Digest& digest : digests) {
    if (!ask(Verb::find, blob_name(digest))) ask(Verb::upload, blob_name(digest), file_of(digest));
  }
}

void Depot::fetch_blob(const Digest& digest, const BlobStore& into) {
  if (into.contains(digest)) return;
  const std::string address = client_.place().address + "/" + blob_name(digest);
  if (!ask(Verb::download, blob_name(digest), parcel_))
    throw Error(fmt::format("the blob {} is missing", address));
  BlobWriter writer(into, staging_.path());
  read_in_chunks(parcel_, [&](std::string_view bytes) { writer.write(bytes); });
  fs::resize_file(parcel_, 0);
  if (writer.commit() != digest) throw Error(fmt::format("the blob {} is damaged", address));
}

void Depot::fetch_blobs(const std::vector<Artifact>& artifacts, const ArtifactStore& into) {
  const auto fetch = [&](const Digest& digest) { fetch_blob(digest, into.blobs()); };
  std::ranges::for_each(blobs_of(into, artifacts, fetch), fetch);
}

}  // namespace flowrun::hosts
