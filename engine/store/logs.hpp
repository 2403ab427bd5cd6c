#pragma once

#include <string>
#include <vector>

#include <flowrun/support/files.hpp>
#include <flowrun/support/limits.hpp>
#include <flowrun/support/secrets.hpp>

namespace flowrun {

/// Replaces secrets in a stream with "***", even one that arrives in pieces.
class Redactor {
 public:
  Redactor() = default;
  explicit Redactor(const Secrets& secrets);

  /// Gives what is safe to show, holding back an end that may be the start of a secret.
  std::string feed(std::string_view bytes) { return take(bytes, false); }
  /// Like `feed` at the end of the stream, so nothing is held back.
  std::string finish(std::string_view bytes = {}) { return take(bytes, true); }

 private:
  std::string take(std::string_view bytes, bool is_end);

  std::vector<std::string> secrets_;
  std::string first_bytes_;
  std::string held_;
};

/// Cuts an output beyond `limit` bytes, with a note, and then keeps only its end, which is what
/// tells why a task failed.
class LogLimit {
 public:
  static constexpr std::size_t end_size = std::size_t{64} << 10;

  explicit LogLimit(std::uint64_t limit) : limit_(limit) {}

  /// Gives what is to be kept now.
  std::string feed(std::string_view bytes);
  /// The end of an output that was cut, else nothing.
  std::string finish() const;
  bool is_cut() const { return size_ > limit_; }

 private:
  std::uint64_t limit_;
  /// How many bytes were printed in all.
  std::uint64_t size_ = 0;
  std::string end_;
};

/// What an attempt printed, within a `LogLimit`. One that prints nothing leaves no file.
class AttemptLog {
 public:
  explicit AttemptLog(fs::path path, std::uint64_t limit = limits::log_size)
      : path_(std::move(path)), limit_(limit) {}

  void append(std::string_view bytes) { write(limit_.feed(bytes)); }
  /// Adds the end of an output that was cut.
  void finish() { write(limit_.finish()); }

 private:
  void write(std::string_view bytes);

  fs::path path_;
  LogLimit limit_;
  bool has_folder_ = false;
};

/// What each line that a task's rank prints starts with in its log. Rank 0 has no label.
inline std::string label_of_rank(std::size_t rank) {
  return "[rank " + std::to_string(rank) + "] ";
}

/// A line of a log without its label, if that rank printed it.
std::optional<std::string_view> line_of_rank(std::string_view line, std::size_t rank);

/// What a terminal would be left showing of one line, without its colours.
std::string as_on_terminal(std::string_view line);

/// The last lines of a log as a terminal would show them, read from its end only.
std::vector<std::string> last_lines(const fs::path& log, std::size_t count);

}  // namespace flowrun
