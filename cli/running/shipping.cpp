#include "running/shipping.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "code/ignore_rules.hpp"
#include "console.hpp"

namespace flowrun::cli {
namespace {

FolderListing list_inputs(const fs::path& folder, const std::vector<std::string>& inputs) {
  FolderListing listing;
  for (const fs::path input : inputs) {
    listing[input] = fs::status(folder / input).type();
    if (!fs::is_directory(folder / input)) continue;
    for (const auto& [name, type] : list_folder(folder / input)) listing[input / name] = type;
  }
  return listing;
}

void check_size(const fs::path& folder, const FolderListing& listing, std::uint64_t limit) {
  std::uint64_t total = 0;
  std::map<fs::path, std::uint64_t> by_entry;
  for (const auto& [name, type] : listing) {
    const std::uint64_t size = type == fs::file_type::regular ? fs::file_size(folder / name) : 0;
    total += size;
    by_entry[*fs::path(name).begin()] += size;
  }
  if (total <= limit) return;
  const auto& [name, size] =
      *std::ranges::max_element(by_entry, {}, [](const auto& entry) { return entry.second; });
  throw UsageError(fmt::format(
      "this folder has {} to send, of which {} is {}; the limit is {}. Name what is not needed in "
      ".flowrunignore, or raise --max-upload",
      format_size(total), format_size(size), name.native(), format_size(limit)));
}

/// The topmost files and folders of which nothing is listed.
std::vector<std::string> left_out_of(const fs::path& folder, const FolderListing& listing) {
  std::set<fs::path> entered{""};
  for (const auto& [name, type] : listing) {
    for (fs::path above = name; entered.insert(above = above.parent_path()).second;) {
    }
  }
  std::set<std::string> names;
  for (std::error_code error; const fs::path& inner : entered) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder / inner)) {
      const fs::path name = inner / entry.path().filename();
      const bool is_folder = entry.is_directory(error);
      if (listing.contains(name) || entered.contains(name) || name.filename() == ".git" ||
          name.filename() == ".flowrun" || (is_folder && fs::is_empty(entry, error)))
        continue;
      names.insert(one_line(name.native()) + (is_folder ? "/" : ""));
    }
  }
  std::vector<std::string> sorted(names.begin(), names.end());
  std::ranges::stable_sort(
      sorted, {}, [](const std::string& name) {  // What may be missed goes first.
        return name.ends_with("__pycache__/") ? SIZE_MAX : name.find('/') < name.size() - 1;
      });
  return sorted;
}

}  // namespace

Artifact store_working_files(ArtifactStore& store, const fs::path& folder,
                             const std::vector<std::string>& inputs, std::uint64_t limit) {
  FolderListing named = list_inputs(folder, inputs);
  FolderListing listing;
  for (const fs::path& file : files_not_ignored(folder)) {
    const std::string name = file.lexically_relative(folder);
    if (!named.contains(name))
      listing[name] = is_kept_as_link(file) ? fs::file_type::symlink : fs::file_type::regular;
  }
  check_size(folder, listing, limit);
  listing.merge(named);
  if (const auto names = left_out_of(folder, listing); !names.empty()) {
    tell(fmt::format("flowrun: left out of what is sent: {} (--input PATH brings one along)\n",
                     list_briefly(names, 12)));
  }
  ArtifactStore masking = store;
  masking.mask(store.secrets(), [](const std::string& secret, const std::string& file) {
    tell(
        fmt::format("flowrun: {0} is sent without the secret {1}; a command with --secret {1} "
                    "finds it there again\n",
                    file, secret));
  });
  return save_folder(masking, folder, with_inner_links(folder, listing));
}

}  // namespace flowrun::cli
