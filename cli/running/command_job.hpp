#pragma once

#include "run/job.hpp"

namespace flowrun::cli {

/// The most of a folder that is sent to another machine, unless `--max-upload` says otherwise.
inline constexpr std::uint64_t default_upload_limit = 256_MiB;

/// Tells a job of `exec` or `sweep`, once it has its parameters, which command it runs. A resumed
/// command that runs in a copy of its folder gets a new copy, so that it sees what it would here.
void describe_command(Job& job, ArtifactStore& store, std::optional<std::uint64_t> upload_limit);

}  // namespace flowrun::cli
