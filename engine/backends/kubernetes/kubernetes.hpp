#pragma once

#include "backends/cloud/containers.hpp"

namespace flowrun::cloud {

/// A valid name for a Job and its labels, whatever the step is called.
std::string kubernetes_name(std::string_view step, std::string_view job);

/// Reads the status from a Kubernetes Job and its pod. Either document may be null.
JobStatus kubernetes_status(const Document& job, const Document& pod);

}  // namespace flowrun::cloud
