#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/support/text.hpp>

#include "backends/kubernetes/kubernetes.hpp"

namespace flowrun::cloud {
namespace {

/// Null unless the object has it with that status.
Document condition_of(const Document& object, std::string_view type, std::string_view status) {
  for (const Document& condition : list_at(object, "/status/conditions")) {
    if (text_at(condition, "/type") == type && text_at(condition, "/status") == status)
      return condition;
  }
  return {};
}

/// "Reason: message", from the object at the pointer. Of a log, only the end tells.
std::string explanation_at(const Document& object, const std::string& pointer = "") {
  const Names lines = split(trim(text_at(object, pointer + "/message")), '\n');
  const std::string reason = text_at(object, pointer + "/reason");
  return lines.empty() ? reason : fmt::format("{}: {}", reason, one_line(lines.back(), 400));
}

JobStatus status_of_pending(const Document& pod) {
  using enum JobStatus::Phase;
  if (const Document unplaced = condition_of(pod, "PodScheduled", "False"); !unplaced.is_null())
    return {queued, fmt::format("a node ({})", explanation_at(unplaced))};
  const std::string waiting = "/status/containerStatuses/0/state/waiting";
  const std::string reason = text_at(pod, waiting + "/reason");
  if (reason.empty() || reason == "ContainerCreating" || reason == "PodInitializing")
    return {queued};
  const bool is_image =
      reason.find("Image") != std::string::npos || reason == "RegistryUnavailable";
  if (reason == "InvalidImageName" || reason == "ErrImageNeverPull")
    return {dead, fmt::format("cannot get its image ({})", explanation_at(pod, waiting))};
  return {stuck, fmt::format("its {} ({})", is_image ? "image" : "container",
                             explanation_at(pod, waiting))};
}

JobStatus status_of_failed(const Document& pod) {
  using enum JobStatus::Phase;
  const std::string ending = "/status/containerStatuses/0/state/terminated";
  if (text_at(pod, ending + "/reason") == "OOMKilled")
    return {dead, "ran out of memory (OOMKilled)", Failure::Kind::out_of_memory};
  if (const Document cause = condition_of(pod, "DisruptionTarget", "True"); !cause.is_null())
    return {dead, fmt::format("was evicted ({})", explanation_at(cause)), Failure::Kind::preempted};
  // With no such condition it has outgrown a limit of its own, and would again.
  if (!text_at(pod, "/status/reason").empty())
    return {dead, fmt::format("was ended by its node ({})", explanation_at(pod, "/status"))};
  return {dead, fmt::format("lost its container ({})", explanation_at(pod, ending))};
}

JobStatus status_without_pod(const Document& job) {
  using enum JobStatus::Phase;
  for (const char* type : {"Failed", "FailureTarget"}) {
    const Document failure = condition_of(job, type, "True");
    if (text_at(failure, "/reason") == "PodFailurePolicy")
      return {dead, "was evicted", Failure::Kind::preempted};
    if (!failure.is_null())
      return {dead, fmt::format("lost its pod ({})", explanation_at(failure))};
  }
  if (!condition_of(job, "Complete", "True").is_null())
    return {unclear, "was lost: its Job is complete, but it left no result"};
  return {queued, fmt::format("its pod to be made (see `kubectl describe job {}`)",
                              text_at(job, "/metadata/name"))};
}

}  // namespace

JobStatus kubernetes_status(const Document& job, const Document& pod) {
  using enum JobStatus::Phase;
  if (pod.is_null()) return status_without_pod(job);
  const std::string phase = text_at(pod, "/status/phase");
  if (phase == "Pending") return status_of_pending(pod);
  if (phase == "Failed") return status_of_failed(pod);
  if (phase == "Succeeded") return {unclear, "was lost: its pod succeeded, but it left no result"};
  // A pod whose node has vanished stays "Running" for as long as the node is listed.
  if (const Document cause = condition_of(pod, "DisruptionTarget", "True"); !cause.is_null())
    return {unclear, fmt::format("was evicted ({})", explanation_at(cause)),
            Failure::Kind::preempted};
  return phase == "Running" ? JobStatus{running} : JobStatus{unclear, "was lost with its node"};
}

}  // namespace flowrun::cloud
