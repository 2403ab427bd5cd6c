#include "catalog/place_members.hpp"

#include <sys/stat.h>

#include <fmt/format.h>

#include <flowrun/artifacts/bucket_client.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun {
namespace {

/// Random, since stores on two machines may well have the same path.
fs::path identity_file(const StoreFolder& store) { return store.root() / "identity"; }

void ensure_identity(const StoreFolder& store) {
  const Descriptor lock = lock_file(store.root() / "places.lock");
  if (fs::exists(identity_file(store))) return;
  write_file(identity_file(store), random_name(16) + "\n");
}

}  // namespace

std::string member_name_of(const StoreFolder& store) {
  struct stat facts{};
  if (::stat(identity_file(store).c_str(), &facts) != 0) return "";
  // A copy has another inode, even at the same path on another machine.
  const Digest identity = Digest::of(fmt::format("{} {} {}", read_file(identity_file(store)),
                                                 store.root().native(), facts.st_ino));
  return fmt::format("{}{:016x}", members_folder, identity.prefix());
}

void join_place(const StoreFolder& store, const BlobPlace& place) {
  ensure_identity(store);
  const std::string name = member_name_of(store);
  const std::string text = Owner::this_process().host + ":" + store.root().native() + "\n";
  if (!place.is_bucket()) {
    const fs::path file = fs::path(place.address) / name;
    create_folders(file.parent_path());
    if (!fs::exists(file)) write_file(file, text);
    return;
  }

  const BucketAccess& access = store.blobs().access;
  BucketClient client(place, access.program);
  const auto ask = [&](BucketRequest::Verb verb, const fs::path& file) {
    const BucketReply reply = client.ask({verb, name, file, access.patience_milliseconds});
    if (!reply.error.empty()) throw Error(reply.error);
    return reply.outcome == BucketReply::Outcome::done;
  };
  if (ask(BucketRequest::Verb::find, {})) return;
  const TemporaryFolder scratch(store.scratch());
  write_file(scratch.path() / "member", text);
  ask(BucketRequest::Verb::upload, scratch.path() / "member");
}

}  // namespace flowrun
