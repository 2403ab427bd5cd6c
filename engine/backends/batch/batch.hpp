#pragma once

#include "backends/cloud/containers.hpp"

namespace flowrun::cloud {

/// What an entry of DescribeJobs says.
JobStatus batch_status(const Document& job);

}  // namespace flowrun::cloud
