#pragma once

#include "backends/cloud/containers.hpp"

namespace flowrun::cloud {

/// Translates an entry of AWS Batch's DescribeJobs answer.
JobStatus batch_status(const Document& job);

}  // namespace flowrun::cloud
