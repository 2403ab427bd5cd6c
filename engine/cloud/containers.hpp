#pragma once

#include "cloud/bucket.hpp"

namespace flowrun::cloud {

/// Jobs of one step that need the same, each to run in a container of its own.
struct Submission {
  hosts::Names jobs{};
  std::string run{};
  std::string step{};
  hosts::Names command{};
  /// As `container_size` gives it.
  Needs size{};
  /// Zero is no limit. The job's own timer enforces it.
  std::chrono::milliseconds timeout{};
  /// From SIGTERM until the container is to have ended: the step's grace, and a minute to save.
  std::chrono::seconds time_to_stop{};
  TextMap secrets{};
  /// For a service that cannot keep secrets: the key with which they are in each job's mailbox.
  std::string secrets_key = "(a new key)";

  /// With no jobs yet, and no values for the secrets.
  static Submission like(const Executor::Attempt& attempt, const CloudSettings& settings,
                         const hosts::Names& command);
};

/// What to ask for a task's container: whole cores and GPUs, and room for flowrun's own processes.
Needs container_size(const Needs& needs, const CloudSettings& settings);

/// What every container runs. It gets flowrun from the bucket, and then its job.
hosts::Names container_command(const ExecutorSettings& settings, const hosts::Program& agent,
                               const Bucket& bucket);

/// The text with only lower-case letters, digits and inner hyphens, and at most so long. It may be
/// empty.
std::string plain_name(std::string_view text, std::size_t longest);

}  // namespace flowrun::cloud
