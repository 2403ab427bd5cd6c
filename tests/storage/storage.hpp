#pragma once

#include <random>

#include "common/minio.hpp"

namespace flowrun::testing {

/// Bytes that neither repeat nor compress.
inline std::string noise(std::size_t size, std::uint64_t seed = 0) {
  std::mt19937_64 random(seed);
  std::vector<std::uint64_t> words(size / 8 + 1);
  for (std::uint64_t& word : words) word = random();
  return {reinterpret_cast<const char*>(words.data()), size};
}

/// None if there is no such folder.
inline std::vector<fs::path> files_under(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code absent;
  for (const auto& entry : fs::recursive_directory_iterator(folder, absent)) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  return files;
}

/// How many files of over a MiB there are, such as the probe's checkpoints.
inline std::size_t large_files_under(const fs::path& folder) {
  return static_cast<std::size_t>(
      std::ranges::count_if(files_under(folder), [](const fs::path& file) {
        return bytes_under(file) > (1U << 20) && bytes_under(file) < (1U << 20) + 100'000;
      }));
}

/// The command line, with a flowrun.toml, and a run that stores blobs.
class Storage : public Cli {
 public:
  void configure(const std::string& text) {
    write("flowrun.toml", text);
    environment["FLOWRUN_CONFIG"] = path("flowrun.toml");
  }
  void unconfigure() { environment["FLOWRUN_CONFIG"] = ""; }
  void use_store(const std::string& name) { environment["FLOWRUN_STORE"] = path(name); }

  /// The arguments of a run that keeps `bytes` as the artifact `command/kept`, after the script.
  Words keeping(const std::string& bytes, const std::string& script = "true") const {
    write("kept", bytes);
    return {"exec", "--output", "kept", "--", "sh", "-c", "touch kept; " + script};
  }
  /// Compares without printing, since blobs are large.
  bool has_kept(const std::string& run, const std::string& bytes) const {
    return ok({"get", run + "/command/kept"}).out == bytes;
  }

  /// Exports the run, and turns to another store.
  void hand_over(const std::string& run) {
    ok({"export", run, "-o", "run.tar.zst"});
    use_store("theirs");
  }
  Finished import() const { return ok({"import", "run.tar.zst"}); }

  const std::string weights = noise(300'000);
};

/// The same, with a server.
class StorageWithS3 : public Storage {
 protected:
  void SetUp() override {
    minio.add_variables_to(environment);
    REQUIRE_MINIO(minio);
  }

  Minio minio;
};

}  // namespace flowrun::testing
