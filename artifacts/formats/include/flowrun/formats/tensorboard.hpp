#pragma once

// Internal to flowrun: any release may change what is here.

#include <cstdint>
#include <string>
#include <string_view>

#include <flowrun/formats/model_graph.hpp>
#include <flowrun/support/files.hpp>

namespace flowrun {

/// A new TensorBoard event file. TensorBoard shows each folder of such files as one run, and
/// follows a file as it grows. Wall times are seconds since 1970.
class EventFile {
 public:
  /// Creates the folder if need be.
  explicit EventFile(const fs::path& folder);
  EventFile(const EventFile&) = delete;
  EventFile& operator=(const EventFile&) = delete;
  /// Flushes, but cannot report a failure.
  ~EventFile();

  /// TensorBoard keeps scalars in single precision.
  void add_scalar(std::string_view tag, double value, std::int64_t step, double wall_time_seconds);
  /// Throws if two nodes share a name, or an input names no node.
  void add_graph(const ModelGraph& graph, double wall_time_seconds);
  /// Lets readers see all that has been added.
  void flush();

  const fs::path& path() const { return path_; }

 private:
  void add_record(std::string_view event);

  fs::path path_;
  Descriptor file_;
  std::string unwritten_;
};

}  // namespace flowrun
