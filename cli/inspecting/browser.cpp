#include "inspecting/browser.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/artifacts/blob_store.hpp>
#include <flowrun/support/text.hpp>

#include "console.hpp"

namespace flowrun::cli {
namespace {

Envelope marked_as(std::string_view fault) {
  return {.type = "unknown", .preview = fmt::format("({})", fault)};
}

}  // namespace

Envelope Browser::outline(const Artifact& artifact) const try {
  if (!artifact.inline_envelope() &&
      !outages_.is_worth_reading(artifacts().blobs(), artifact.digest()))
    return marked_as("not read");
  return artifacts().envelope(artifact);
} catch (const Error& error) {
  return outline_of_unreadable(artifact, error);
}

Envelope Browser::outline_of_unreadable(const Artifact& artifact, const Error& cause) const {
  if (!std::exchange(has_told_cause_, true)) tell(fmt::format("flowrun: {}\n", cause.what()));
  if (artifact.inline_envelope() || dynamic_cast<const LostBlob*>(&cause))
    return marked_as("damaged");
  outages_.note();
  return marked_as("not read");
}

std::optional<AttemptRecord> Browser::last_attempt(const TaskRecord& task) {
  if (task.attempts == 0) return std::nullopt;
  return catalog().attempts(task.origin).back();
}

std::string Browser::describe_items(const TaskRecord& task) const {
  std::vector<std::string> previews(task.items.size());
  std::ranges::transform(task.items, previews.begin(),
                         [&](const Artifact& item) { return one_line(preview(item), 40); });
  return fmt::to_string(fmt::join(previews, " / "));
}

}  // namespace flowrun::cli
