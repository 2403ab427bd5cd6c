#include "store/store_folder.hpp"

#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/shared_place.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/linux.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun {
namespace {

struct RememberedPlaces {
  /// The most recently used come first.
  std::vector<BlobPlace> places{};
  /// The settings as they were last given, for commands that run with no `[store]`.
  std::uint64_t cache_bytes = 0;
  std::int64_t patience_milliseconds = 0;

  bool operator==(const RememberedPlaces&) const = default;
};

fs::path places_file(const fs::path& root) { return root / "places.json"; }

RememberedPlaces read_places(const fs::path& root) try {
  if (std::error_code no_store; !fs::exists(places_file(root), no_store)) return {};
  const auto json = nlohmann::json::parse(read_file(places_file(root)));
  RememberedPlaces remembered{.cache_bytes = json.at("cache_bytes"),
                              .patience_milliseconds = json.at("patience_milliseconds")};
  for (const nlohmann::json& place : json.at("places"))
    remembered.places.push_back({place.at("blobs"), place.at("endpoint"), place.at("region")});
  return remembered;
} catch (const nlohmann::json::exception& error) {
  throw Error(fmt::format("{} is damaged: {}", places_file(root).native(), error.what()));
}

void write_places(const fs::path& root, const RememberedPlaces& remembered) {
  nlohmann::json json{{"cache_bytes", remembered.cache_bytes},
                      {"patience_milliseconds", remembered.patience_milliseconds}};
  for (const auto& [address, endpoint, region] : remembered.places)
    json["places"].push_back({{"blobs", address}, {"endpoint", endpoint}, {"region", region}});
  write_file(places_file(root), json.dump(2) + "\n");
}

std::optional<BlobPlace> home_in(const StoreSettings& settings, const fs::path& root) {
  if (settings.blobs.empty()) return std::nullopt;
  BlobPlace home{.address = settings.blobs};
  const bool is_bucket = home.is_bucket();
  while (home.address.size() > 1 && home.address.ends_with('/')) home.address.pop_back();
  if (!is_bucket) {
    const fs::path folder = fs::weakly_canonical(home.address);
    if (folder.native().starts_with((root / "cache").native() + "/") || folder == root / "cache")
      throw UsageError(fmt::format("[store]: blobs cannot be in the cache, {}", folder.native()));
    return folder == root / "blobs" ? std::nullopt : std::optional(home);
  }
  if (!home.is_bucket() || home.address.starts_with("s3:///"))
    throw UsageError(fmt::format("[store]: '{}' names no bucket", settings.blobs));
  // The variables count as settings, so that the server is remembered too.
  home.endpoint = !settings.endpoint.empty()
                      ? settings.endpoint
                      : nonempty_variable("AWS_ENDPOINT_URL_S3")
                            .value_or(variable("AWS_ENDPOINT_URL").value_or(""));
  if (!home.endpoint.empty() && !home.endpoint.starts_with("http://") &&
      !home.endpoint.starts_with("https://")) {
    throw UsageError(fmt::format("[store]: the endpoint '{}' must start with https:// or http://",
                                 home.endpoint));
  }
  home.region = settings.region;
  return home;
}

void ensure_identity(const StoreFolder& store) {
  const Descriptor lock = lock_file(store.root() / "places.lock");
  if (fs::exists(identity_file(store.root()))) return;
  write_file(identity_file(store.root()), random_name(16) + "\n");
}

void remember_home(const fs::path& root, const BlobLocation& location) {
  const Descriptor lock = lock_file(root / "places.lock");
  const RememberedPlaces before = read_places(root);
  RememberedPlaces after{before.places, location.access.cache_bytes,
                         location.access.patience_milliseconds};
  std::erase(after.places, location.home);
  after.places.insert(after.places.begin(), location.home.value());
  if (after != before) write_places(root, after);
}

void join_place(const StoreFolder& store, const BlobPlace& place, bool has_no_blobs) {
  ensure_identity(store);
  SharedPlace shared(BlobFolder::at(place, store.blobs().access), store.root());
  shared.join(note_on(store), has_no_blobs);
}

}  // namespace

StoreFolder::StoreFolder(const fs::path& root, const StoreSettings& settings)
    : root_(fs::weakly_canonical(fs::absolute(root))), blobs_(locate_blobs(root_, settings)) {}

StoreFolder StoreFolder::locate(const StoreSettings& settings) {
  if (const auto named = nonempty_variable("FLOWRUN_STORE")) return StoreFolder(*named, settings);
  for (fs::path folder = fs::current_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    std::error_code unreadable;
    if (fs::is_directory(folder / ".flowrun", unreadable))
      return StoreFolder(folder / ".flowrun", settings);
  }
  return StoreFolder(".flowrun", settings);
}

void StoreFolder::join_places() const {
  if (fs::is_symlink(blobs_.folder) && fs::exists(blobs_.folder))
    join_place(*this, {blobs_.folder}, false);
  if (!blobs_.home) return;
  require_mounted(root_, *blobs_.home);
  const fs::path home = blobs_.home->address;
  if (!blobs_.home->is_bucket() && !fs::exists(home / members_folder)) create_for_group(home);
  BlobStore(blobs_).check_access();
  join_place(*this, *blobs_.home,
             read_places(root_).places.empty() && entries_of(blobs_.folder).empty());
  remember_home(root_, blobs_);
}

fs::path StoreFolder::log(TaskLocation origin, int attempt) const {
  return logs(origin.run) / fmt::format("{}.{}.log", origin.task, attempt);
}

fs::path StoreFolder::coordinator_log(RunId run) const { return logs(run) / "coordinator.log"; }

Digest StoreFolder::snapshot(const fs::path& executable) const {
  const MappedFile original(executable);
  const Digest expected = Digest::of(original.bytes());
  BlobClaims(root_).add(expected);
  if (fs::exists(program(expected)) && MappedFile(program(expected)).bytes() == original.bytes())
    return expected;
  PendingFile copy(scratch(), 0555);
  Hasher hasher;  // Hashed again, since it may have been rebuilt in between.
  read_in_chunks(executable, [&](std::string_view chunk) {
    hasher.update(chunk);
    copy.write(chunk);
  });
  const Digest code = hasher.finish();
  BlobClaims(root_).add(code);
  create_folders(program(code).parent_path());
  copy.commit(program(code));
  return code;
}

std::string note_on(const StoreFolder& store) {
  return Owner::this_process().host + ":" + store.root().native() + "\n";
}

fs::path bucket_program() {
  const fs::path beside = this_program().parent_path() / "flowrun-s3";
  return fs::exists(beside) ? beside : find_program(beside.filename()).value_or(beside);
}

BlobLocation locate_blobs(const fs::path& root, const StoreSettings& settings) {
  RememberedPlaces remembered = read_places(root);
  BlobLocation location{.folder = root / "blobs", .home = home_in(settings, root)};
  if (location.home || remembered.places.empty()) {
    remembered.cache_bytes = settings.cache;
    remembered.patience_milliseconds = settings.patience.count();
  }
  std::erase(remembered.places, location.home);
  location.former = std::move(remembered.places);
  if (location.home || !location.former.empty()) {
    const bool is_read_only = fs::exists(root) && ::access(root.c_str(), W_OK) != 0;
    location.access = {.program = bucket_program(),
                       .cache = is_read_only ? user_cache_folder() / "blobs" : root / "cache",
                       .cache_bytes = remembered.cache_bytes,
                       .patience_milliseconds = remembered.patience_milliseconds};
  }
  return location;
}

void require_mounted(const fs::path& root, const BlobPlace& place) {
  const fs::path members = fs::path(place.address) / members_folder;
  if (place.is_bucket() || fs::exists(members) ||
      std::ranges::count(read_places(root).places, place) == 0)
    return;
  throw Error(
      fmt::format("{} held this store's blobs, but no longer has {}. Mount it or, if it was "
                  "emptied, create that folder",
                  place.address, members.native()));
}

}  // namespace flowrun
