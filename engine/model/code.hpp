#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include <flowrun/artifacts/fields.hpp>
#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/files.hpp>

namespace flowrun {

/// The code that a task can reach. The catalog stores it under its fingerprint.
struct Code {
  /// A digest of the step's machine code and data, and of the libraries that it calls.
  std::string machine{};
  /// A short digest of each function and variable reached, nearest first, to tell which changed.
  std::vector<std::uint64_t> parts{};
  /// The `version_of` each of a command's files, by its path from the command's folder.
  std::map<std::string, std::string> files{};
  /// Copies of those files that are kept with the run.
  std::map<std::string, Artifact> kept{};

  Digest fingerprint() const;

  FLOWRUN_FIELDS(machine, parts, files, kept)
};

/// A step of a C++ flow that another flow runs as its own.
struct Borrowing {
  /// As `flowrun run` takes it.
  std::string flow;
  std::string step;

  FLOWRUN_FIELDS(flow, step)
};

/// What a flow's executable says of its own code.
struct ProgramCode {
  /// Steps with the same function share one `Code`.
  std::vector<Code> codes{};
  std::map<std::string, std::size_t> code_of_step{};
  /// The steps that run a command, whose files count too.
  std::set<std::string> commands{};
  /// The name of each of the codes' parts. A symbol's name is mangled.
  std::map<std::uint64_t, std::string> names{};
  std::map<std::string, Borrowing> borrowed{};
  /// The text of the flow's source files, by their absolute paths. They are only for people.
  std::map<std::string, std::string> sources{};

  FLOWRUN_FIELDS(codes, code_of_step, commands, names, borrowed, sources)
};

/// Larger files are not read.
inline constexpr std::uint64_t largest_code_file = 4 << 20;

/// Text that changes whenever the file does: its digest or, for a large file, its size and date.
/// A folder counts by the sizes and dates of its files. It is empty if there is no such file.
std::string version_of(const fs::path& file);

/// A symbol's name as its author wrote it, without parameters.
std::string readable_name(const std::string& symbol);

}  // namespace flowrun
