#include "backends/hosts/job_bucket.hpp"

#include <fcntl.h>

#include <algorithm>

#include <fmt/format.h>
#include <openssl/evp.h>

#include <flowrun/artifacts/blob_store.hpp>
#include <flowrun/artifacts/store.hpp>
#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun::hosts {
namespace {

/// AES-256 in counter mode, which is its own inverse.
std::string crypt(std::string bytes, const std::string& key) {
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> cipher(EVP_CIPHER_CTX_new(),
                                                                               EVP_CIPHER_CTX_free);
  const Digest wide_key = Digest::of(key);
  const std::array<unsigned char, 16> counter{};
  auto* data = reinterpret_cast<unsigned char*>(bytes.data());
  int size = static_cast<int>(bytes.size());
  if (EVP_EncryptInit(cipher.get(), EVP_aes_256_ctr(),
                      reinterpret_cast<const unsigned char*>(wide_key.bytes().data()),
                      counter.data()) != 1 ||
      EVP_EncryptUpdate(cipher.get(), data, &size, data, size) != 1)
    throw Error("OpenSSL cannot encrypt the job's secrets");
  return bytes;
}

}  // namespace

using Verb = BucketRequest::Verb;

JobBucket::JobBucket(const BlobPlace& place, const fs::path& program, const fs::path& scratch,
                     std::chrono::milliseconds patience)
    : client_(place, program),
      staging_(scratch),
      parcel_(staging_.path() / "parcel"),
      patience_(patience) {
  write_file(parcel_, "");
}

bool JobBucket::ask(Verb verb, const std::string& name, const fs::path& file) {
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

void JobBucket::put(const std::string& name, std::string_view bytes) {
  write_all(open_file(parcel_, O_WRONLY | O_TRUNC).get(), bytes, parcel_.native());
  ask(Verb::upload, name, parcel_);
}

std::optional<std::string> JobBucket::get(const std::string& name) {
  if (!ask(Verb::download, name, parcel_)) return std::nullopt;
  return read_file(parcel_);
}

void JobBucket::clear(const std::string& start) { ask(Verb::clear, start); }

void JobBucket::examine() {
  const std::string name = "jobs/trial-" + random_name();
  put(name, "trial");
  if (get(name) != "trial") throw Error("the bucket did not keep what was put there");
  clear(name);
}

void JobBucket::send_blobs(const std::set<Digest>& digests, const FileOf& file_of) {
  for (const Digest& digest : digests) {
    if (!ask(Verb::find, blob_name(digest))) ask(Verb::upload, blob_name(digest), file_of(digest));
  }
}

void JobBucket::fetch_blob(const Digest& digest, const BlobStore& into) {
  if (into.adopt(digest)) return;
  const std::string address = client_.place().address + "/" + blob_name(digest);
  if (!ask(Verb::download, blob_name(digest), parcel_))
    throw Error(fmt::format("the blob {} is missing", address));
  BlobWriter writer(into, staging_.path());
  read_in_chunks(parcel_, [&](std::string_view bytes) { writer.write(bytes); });
  fs::resize_file(parcel_, 0);
  if (writer.commit() != digest) throw Error(fmt::format("the blob {} is damaged", address));
}

void JobBucket::fetch_blobs(const std::vector<Artifact>& artifacts, const ArtifactStore& into) {
  const auto fetch = [&](const Digest& digest) { fetch_blob(digest, into.blobs()); };
  std::ranges::for_each(blobs_of(into, artifacts, fetch), fetch);
}

std::string Mailbox::secrets_name(const std::string& key) const {
  return folder_ + "secrets." + Digest::of("name " + key).hex().substr(0, 16);
}

void Mailbox::put_secrets(const TextMap& secrets, const std::string& key) {
  bucket_->put(secrets_name(key), crypt(encode(secrets), key));
}

TextMap Mailbox::secrets(const std::string& key) {
  if (const auto bytes = bucket_->get(secrets_name(key)))
    return decode<TextMap>(crypt(*bytes, key));
  throw Error("its secrets are no longer in the bucket");
}

std::string Mailbox::part_name(std::uint64_t offset) const {
  return fmt::format("{}events.{}", folder_, offset);
}

std::optional<std::string> Mailbox::handle() {
  if (!handle_) handle_ = bucket_->get(folder_ + "handle");
  return handle_;
}

void Mailbox::put_handle(const std::string& handle) {
  bucket_->put(folder_ + "handle", handle);
  handle_ = handle;
}

JobSpec Mailbox::spec() {
  const std::string bytes = bucket_->get(folder_ + "spec").value_or("");
  std::string_view unread = bytes;
  if (std::optional<JobSpec> job = unpack<JobSpec>(unread)) return *std::move(job);
  throw Error(fmt::format("{}spec is no longer in the bucket", folder_));
}

void Mailbox::leave_reply(const Reply& reply) {
  bucket_->put(fmt::format("{}reply.{}", folder_, reply.sequence), to_frame(reply));
}

std::optional<Reply> Mailbox::reply_to(std::uint64_t sequence) {
  const auto frame = bucket_->get(fmt::format("{}reply.{}", folder_, sequence));
  return frame ? std::optional(from_frame<Reply>(*frame)) : std::nullopt;
}

void Mailbox::put_events(std::uint64_t offset, std::string_view packed_events) {
  bucket_->put(part_name(offset), packed_events);
}

std::vector<Executor::Event> Mailbox::read_events(std::uint64_t& offset) {
  // The offset is within a part if the events before it were read from the job's own machine.
  std::uint64_t begin = offset >= part_end_ ? part_end_ : part_begin_;
  if (begin > offset) begin = 0;
  std::vector<Executor::Event> events;
  while (const std::optional<std::string> part = bucket_->get(part_name(begin))) {
    part_begin_ = begin;
    part_end_ = begin += part->size();
    if (part_end_ <= offset) continue;
    std::string_view unread = std::string_view(*part).substr(offset - part_begin_);
    while (auto event = unpack<Executor::Event>(unread)) events.push_back(*std::move(event));
    offset = part_end_;
    break;
  }
  return events;
}

std::uint64_t Mailbox::end_of_events() {
  std::uint64_t beyond = UINT64_MAX;
  read_events(beyond);
  return part_end_;
}

}  // namespace flowrun::hosts
