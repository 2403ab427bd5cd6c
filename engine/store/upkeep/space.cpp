#include "store/upkeep/space.hpp"

#include <algorithm>
#include <unordered_map>

#include <fmt/format.h>

#include <flowrun/artifacts/lost_blob.hpp>
#include <flowrun/artifacts/references.hpp>

#include "store/upkeep/blob_folder.hpp"
#include "store/upkeep/census.hpp"

namespace flowrun::upkeep {
namespace {

/// By digest in hexadecimal, over all copies.
using BlobSizes = std::unordered_map<std::string, std::uint64_t>;

/// Adds up what each holder needs. All additions for one holder must come together.
class Shares {
 public:
  void add_own(const std::string& holder, std::uint64_t size) {
    holders_[holder].size += size;
    holders_[holder].alone += size;
  }

  void add_blob(const std::string& holder, const Digest& blob, std::uint64_t size) {
    Space::Holder* const adding = &holders_[holder];
    auto& [last, is_shared] = blobs_[blob];
    if (last == adding) return;
    adding->size += size;
    if (!last) {
      adding->alone += size;
    } else if (!std::exchange(is_shared, true)) {
      last->alone -= size;
    }
    last = adding;
  }

  std::vector<Space::Holder> sorted() const {
    std::vector<Space::Holder> all;
    all.reserve(holders_.size());
    for (const auto& [name, holder] : holders_) all.push_back({name, holder.size, holder.alone});
    std::ranges::stable_sort(all, std::greater(), [](const Space::Holder& one) {
      return std::pair(one.alone, one.size);
    });
    return all;
  }

 private:
  std::map<std::string, Space::Holder> holders_;
  std::unordered_map<Digest, std::pair<Space::Holder*, bool>> blobs_;
};

BlobSizes measure_parts(const StoreFolder& store, Space& space) {
  BlobSizes sizes;
  for (const std::unique_ptr<BlobFolder>& blobs : blob_folders(store)) {
    try {
      Space::Part part{"blobs", blobs->place().address};
      for (const BlobFolder::Item& item : blobs->list("")) {
        if (item.digest().empty()) continue;
        sizes[item.digest()] += item.size;
        part.size += item.size;
      }
      space.parts.push_back(std::move(part));
    } catch (const std::exception& error) {
      space.problems.emplace_back(error.what());
    }
  }
  for (const char* kind : {"programs", "logs", "cache", "scratch"})
    space.parts.push_back({kind, store.root() / kind, bytes_under(store.root() / kind)});
  space.parts.push_back(
      {"catalog", store.catalog(),
       bytes_under(store.catalog()) + bytes_under(store.catalog().native() + "-wal")});
  return sizes;
}

}  // namespace

Space measure_space(const StoreFolder& store) {
  Catalog catalog(store.catalog());
  Space space;
  BlobSizes sizes = measure_parts(store, space);
  BlobSizes unneeded = sizes;
  const ArtifactStore artifacts(BlobStore(store.blobs()), store.scratch());

  std::vector<RunRecord> runs = catalog.runs();
  std::ranges::stable_sort(runs, {}, &RunRecord::flow);
  Shares by_run;
  Shares by_flow;
  for (const RunRecord& run : runs) {
    const std::uint64_t logs = bytes_under(store.logs(run.id));
    by_run.add_own(run.name(), logs);
    by_flow.add_own(run.flow, logs);
    for (const auto& [address, artifact] : RunNeeds::of(catalog, run).artifacts) {
      try {
        for (const Digest& blob : blobs_of(artifacts, {&artifact, 1})) {
          by_run.add_blob(run.name(), blob, sizes[blob.hex()]);
          by_flow.add_blob(run.flow, blob, sizes[blob.hex()]);
          unneeded.erase(blob.hex());
        }
      } catch (const LostBlob& lost) {
        space.problems.push_back(fmt::format("{}/{}: {}", run.name(), address, lost.what()));
      }
    }
  }
  space.runs = by_run.sorted();
  space.flows = by_flow.sorted();
  for (const auto& [digest, size] : unneeded) space.unneeded += size;
  return space;
}

}  // namespace flowrun::upkeep
