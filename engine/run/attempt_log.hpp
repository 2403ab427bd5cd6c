#pragma once

#include <string>
#include <vector>

#include <flowrun/support/files.hpp>

namespace flowrun {

/// Replaces secrets in a stream with "***", even one that arrives in pieces.
class Redactor {
 public:
  Redactor() = default;
  explicit Redactor(std::vector<std::string> secrets);

  /// Gives what is safe to show, holding back an end that may be the start of a secret.
  std::string feed(std::string_view bytes) { return take(bytes, false); }
  /// The same, for the end of the stream.
  std::string finish(std::string_view bytes = {}) { return take(bytes, true); }

 private:
  std::string take(std::string_view bytes, bool is_end);

  std::vector<std::string> secrets_;
  std::string held_;
};

/// All that an attempt printed. One that prints nothing leaves no file.
class AttemptLog {
 public:
  explicit AttemptLog(fs::path path) : path_(std::move(path)) {}
  void append(std::string_view bytes);

 private:
  fs::path path_;
  bool has_folder_ = false;
};

/// The last lines of a log as a terminal would show them, read from its end only.
std::vector<std::string> last_lines(const fs::path& log, std::size_t count);

}  // namespace flowrun
