#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/artifacts/values.hpp>

namespace flowrun {

/// Reads a store from an ordinary program, which links `flowrun::client`. It may do so while runs
/// go on, and from one thread at a time. A flow takes other runs' artifacts with `flowrun::input`
/// instead, so that they count in its tasks' keys.
///
/// Addresses are those of the command line. One that names nothing throws a `UsageError`.
class Client {
 public:
  struct Run {
    /// Such as "fanout/3".
    std::string address;
    /// "running", "succeeded", "failed", "cancelled" or "crashed".
    std::string status;
    std::vector<std::string> tags;
    std::string user;
    /// In seconds since 1970.
    double started = 0;
    std::optional<double> finished;
  };

  /// What is left empty is no condition.
  struct Query {
    std::string flow{};
    std::string status{};
    /// A run must have all of these tags.
    std::vector<std::string> tags{};
    std::string user{};
    std::optional<std::int64_t> limit{};
  };

  /// The store that the command line would use here.
  Client();
  /// Throws unless the folder, such as `.flowrun`, is a store.
  explicit Client(const fs::path& store);
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  ~Client();

  /// Newest first.
  std::vector<Run> runs(const Query& query);
  std::vector<Run> runs() { return runs(Query()); }
  /// To load several artifacts of `FLOW/latest`, use this run's address: another may start.
  Run run(std::string_view address);
  /// The addresses of a run's tasks or of one step's, in the order of steps and then of indices.
  std::vector<std::string> tasks(std::string_view address);

  /// Throws unless the artifact was stored as a `T`. A `File`, `Directory` or `Ref` in the value
  /// can be used while the client lives.
  template <Storable T>
  T load(std::string_view address) {
    return load_artifact<T>(artifacts(), find(address, type_tag<T>()));
  }

 private:
  struct State;

  Artifact find(std::string_view address, const std::string& type);
  ArtifactStore& artifacts();

  std::unique_ptr<State> state_;
};

}  // namespace flowrun
