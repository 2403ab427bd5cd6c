#pragma once

#include <string>
#include <string_view>

namespace flowrun {

/// `FLOW/RUN/TASK/ARTIFACT`, or a prefix of it. What is left out is empty.
struct Address {
  static constexpr std::string_view latest = "latest";
  static constexpr std::string_view latest_successful = "latest-successful";
  /// `@TAG` is the newest run with that tag.
  static constexpr char tag_mark = '@';
  /// Stands for a task whose artifacts are the scripts that are kept with the run.
  static constexpr std::string_view code_task = "code";

  /// Empty for any flow, if the address starts with one of the names above.
  std::string flow;
  std::string run;
  std::string task;
  std::string artifact;

  /// Throws `UsageError`.
  static Address parse(std::string_view text);
  /// Whether the word could be the RUN of an address.
  static bool names_run(std::string_view word);
};

}  // namespace flowrun
