#include "official_files.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/support/digest.hpp>
#include <flowrun/support/error.hpp>

#include "archive.hpp"

namespace flowrun::data {
namespace {

/// False for what cannot be examined, such as another user's folder beside the data.
bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool holds_all(const fs::path& folder, const std::vector<std::string>& names) {
  return std::ranges::all_of(names, [&](const auto& name) { return is_file(folder / name); });
}

std::vector<std::string> useful_names(const DataSet& data) {
  std::vector<std::string> names = data.convertible_files;
  for (const OfficialFile& file : data.files)
    names.insert(names.end(), {file.name, file.name + ".gz"});
  return names;
}

bool holds_data(const DataSet& data, const fs::path& folder) {
  return std::ranges::any_of(useful_names(data),
                             [&](const auto& name) { return is_file(folder / name); });
}

[[noreturn]] void refuse_as_unrelated(const DataSet& data) {
  throw Error(fmt::format("it holds none of {}", fmt::join(data.file_names(), ", ")));
}

void unpack_folder(const DataSet& data, const fs::path& from, const fs::path& into) {
  if (!holds_data(data, from)) refuse_as_unrelated(data);
  if (data.convert && holds_all(from, data.convertible_files)) {
    data.convert(from, into);
    return;
  }
  for (const std::string& name : data.file_names()) {
    if (is_file(from / name)) {
      fs::copy_file(from / name, into / name);
    } else if (const fs::path zipped = from / (name + ".gz"); is_file(zipped)) {
      decompress(zipped, into / name, data.size_limit());
    }
  }
}

/// What the data set's reader holds against this file, if anything.
std::optional<std::string> faulty_record(const DataSet& data, const fs::path& file) {
  if (!data.read) return std::nullopt;
  for (const Split split : {Split::train, Split::test}) {
    try {
      data.read(file.parent_path(), split);
    } catch (const Error& error) {
      const std::string complaint = error.what();
      if (!complaint.starts_with(file.native())) continue;
      return file.filename().native() + complaint.substr(file.native().size());
    }
  }
  return std::nullopt;
}

std::optional<std::string> difference(const OfficialFile& official, const fs::path& file) {
  if (const std::uint64_t size = fs::file_size(file); size != official.size) {
    return fmt::format("{} has {} bytes, but the official file has {}", official.name, size,
                       official.size);
  }
  if (const std::string sum = Digest::of_file(file).hex(); sum != official.sha256) {
    return fmt::format("{} has the SHA-256 checksum {}, but the official one is {}", official.name,
                       sum, official.sha256);
  }
  return std::nullopt;
}

}  // namespace

fs::path locate(const DataSet& data, const fs::path& path) {
  if (!fs::exists(path)) throw Error("there is no such file or folder");
  if (!fs::is_directory(path) || holds_data(data, path)) return path;
  if (holds_data(data, path / data.folder)) return path / data.folder;

  std::vector<fs::path> children(fs::directory_iterator(path), fs::directory_iterator{});
  std::ranges::sort(children);
  for (const fs::path& child : children) {
    if (holds_data(data, child)) return child;
  }
  for (const std::string& archive : data.downloads) {
    if (is_file(path / archive)) return path / archive;
  }
  refuse_as_unrelated(data);
}

bool is_unpacked(const DataSet& data, const fs::path& path) {
  return holds_all(path, data.file_names());
}

void unpack(const DataSet& data, const fs::path& from, const fs::path& into) {
  if (fs::is_directory(from)) {
    unpack_folder(data, from, into);
  } else {
    const TemporaryFolder extracted(into);
    extract(from, useful_names(data), extracted.path(), data.size_limit());
    unpack_folder(data, extracted.path(), into);
  }
  if (const auto fault = find_fault(data, into)) throw Error(*fault);
}

std::optional<std::string> find_fault(const DataSet& data, const fs::path& folder) {
  for (const OfficialFile& official : data.files) {
    const fs::path file = folder / official.name;
    if (!is_file(file)) return official.name + " is missing";
    if (const auto fault = difference(official, file)) {
      return faulty_record(data, file).value_or(*fault);
    }
  }
  return std::nullopt;
}

}  // namespace flowrun::data
