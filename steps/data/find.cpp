#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/units.hpp>

#include "cache.hpp"
#include "official_files.hpp"
#include "source_list.hpp"

namespace flowrun::data {
namespace {

DataProgress with_both_callbacks(DataProgress progress) {
  if (!progress.status) progress.status = [](std::string_view) {};
  if (!progress.bytes) progress.bytes = [](std::uint64_t, std::uint64_t) {};
  return progress;
}

std::chrono::milliseconds configured_patience() try {
  const auto patience = parse_duration(nonempty_variable("FLOWRUN_DATA_TIMEOUT").value_or("15s"));
  if (patience.count() <= 0) throw UsageError("it must be longer than 0");
  return patience;
} catch (const UsageError& error) {
  throw UsageError(fmt::format("FLOWRUN_DATA_TIMEOUT: {}", error.what()));
}

std::string how_to_supply(const DataSet& data) {
  return fmt::format("Get {} from {} and pass {} with --data.", fmt::join(data.downloads, ", "),
                     data.official_address,
                     data.downloads.size() == 1 ? "it, or its unpacked folder," : "their folder");
}

fs::path use_given(const DataSet& data, const std::string& given,
                   const DataProgress& progress) try {
  fs::path supply = locate(data, fs::absolute(given));
  if (is_unpacked(data, supply)) {
    if (const auto fault = find_fault(data, supply)) throw Error(*fault);
    return supply;
  }
  // Even if the cache is full already, since a wrong archive must not pass unnoticed.
  progress.status("unpacking " + supply.native());
  return CacheWriter(data, progress).fill_from(supply);
} catch (const std::runtime_error& error) {
  throw UsageError(fmt::format("cannot read {} from {}: {}\n{}", data.title, given, error.what(),
                               how_to_supply(data)));
}

fs::path use_cache(const DataSet& data, const DataProgress& progress) {
  const auto sources =
      parse_sources(data, variable("FLOWRUN_DATA_SOURCES").value_or(std::string(default_sources)));
  const auto patience = configured_patience();
  fs::path folder = cached_folder(data);
  if (!find_fault(data, folder)) return folder;

  CacheWriter cache(data, progress);
  const auto fault = find_fault(data, folder);
  if (!fault) return folder;  // Another process filled it meanwhile.
  const bool damaged = fs::exists(folder);
  if (damaged) progress.status(fmt::format("the cached {} is damaged: {}", data.title, *fault));
  std::string tried =
      fmt::format("  the cache, {}: {}\n", folder.native(), damaged ? *fault : "not there");

  for (const Source& source : sources) {
    progress.status(fmt::format("fetching {} from {}", data.title, source.name));
    try {
      const TemporaryFolder arrivals(cache.staging());
      const fs::path supply =
          source.fetch({arrivals.path(), patience, data.size_limit(), progress});
      progress.status("unpacking and verifying " + data.title);
      return cache.fill_from(supply);
    } catch (const std::runtime_error& error) {
      progress.status(fmt::format("giving up on {}: {}", source.name, error.what()));
      tried += fmt::format("  {}: {}\n", source.name, error.what());
    }
  }
  if (sources.empty()) tried += "  nothing else, because FLOWRUN_DATA_SOURCES is empty\n";
  throw Error(fmt::format(
      "cannot get {}. Tried:\n{}{}\nOr name a mirror in FLOWRUN_DATA_SOURCES, or give a slow "
      "source longer with FLOWRUN_DATA_TIMEOUT (now {}).",
      data.title, tried, how_to_supply(data), format_duration(patience)));
}

}  // namespace

fs::path find(const DataSet& data, const std::string& given, const DataProgress& progress) {
  const DataProgress reports = with_both_callbacks(progress);
  return given.empty() ? use_cache(data, reports) : use_given(data, given, reports);
}

}  // namespace flowrun::data
