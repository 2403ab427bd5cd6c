#include "remote/mailbox.hpp"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <flowrun/artifacts/values.hpp>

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

std::string Mailbox::secrets_name(const std::string& key) const {
  return folder_ + "secrets." + Digest::of("name " + key).hex().substr(0, 16);
}

void Mailbox::put_secrets(const TextMap& secrets, const std::string& key) {
  depot_->put(secrets_name(key), crypt(encode(secrets), key));
}

TextMap Mailbox::secrets(const std::string& key) {
  if (const auto bytes = depot_->get(secrets_name(key))) return decode<TextMap>(crypt(*bytes, key));
  throw Error("its secrets are no longer in the bucket");
}

std::string Mailbox::part_name(std::uint64_t offset) const {
  return fmt::format("{}events.{}", folder_, offset);
}

std::optional<std::string> Mailbox::handle() {
  if (!handle_) handle_ = depot_->get(folder_ + "handle");
  return handle_;
}

void Mailbox::put_handle(const std::string& handle) {
  depot_->put(folder_ + "handle", handle);
  handle_ = handle;
}

JobSpec Mailbox::spec() {
  const std::string bytes = depot_->get(folder_ + "spec").value_or("");
  std::string_view unread = bytes;
  if (std::optional<JobSpec> job = unpack<JobSpec>(unread)) return *std::move(job);
  throw Error(fmt::format("{}spec is no longer in the bucket", folder_));
}

void Mailbox::leave_reply(const Reply& reply) {
  depot_->put(fmt::format("{}reply.{}", folder_, reply.sequence), to_frame(reply));
}

std::optional<Reply> Mailbox::reply_to(std::uint64_t sequence) {
  const auto frame = depot_->get(fmt::format("{}reply.{}", folder_, sequence));
  return frame ? std::optional(from_frame<Reply>(*frame)) : std::nullopt;
}

void Mailbox::put_events(std::uint64_t offset, std::string_view packed_events) {
  depot_->put(part_name(offset), packed_events);
}

std::vector<Executor::Event> Mailbox::read_events(std::uint64_t& offset) {
  // The offset is within a part if the events before it were read from the job's own machine.
  std::uint64_t begin = offset >= part_end_ ? part_end_ : part_begin_;
  if (begin > offset) begin = 0;
  std::vector<Executor::Event> events;
  while (const std::optional<std::string> part = depot_->get(part_name(begin))) {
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
