#include "running/command_job.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/artifacts/inspect.hpp>

#include "console.hpp"
#include "running/shipping.hpp"

namespace flowrun::cli {
namespace {

using Words = std::vector<std::string>;

/// Nothing where the `earlier` list of copies still serves.
std::optional<Artifact> copy_again(ArtifactStore& store, const fs::path& folder,
                                   const Artifact& earlier, std::optional<std::uint64_t> limit) {
  std::uint64_t sent = 0;
  for (const Artifact& copy : split_list(store, earlier)) {
    const Document entries = load_document(store, copy);
    if (entries.empty()) return std::nullopt;  // It was started with --no-upload.
    for (const Document& entry : entries) {
      if (const auto file = artifact_in(entry)) sent += store.envelope(*file).size;
    }
  }
  if (!fs::is_directory(folder)) {
    tell(fmt::format("{} is gone, so the copy kept with the run is used.\n", folder.native()));
    return std::nullopt;
  }
  const TemporaryFolder links;
  gather_working_files(folder, links.path(), limit.value_or(sent + default_upload_limit));
  return gather_list(store, std::vector{save_artifact(store, Directory(links.path()))},
                     type_tag<std::vector<Directory>>());
}

}  // namespace

void describe_command(Job& job, ArtifactStore& store, std::optional<std::uint64_t> upload_limit) {
  const std::map<std::string, Artifact> given = job.inputs.parameter_values();
  const auto words = [&](const std::string& name) {
    return given.contains(name) ? load_artifact<Words>(store, given.at(name)) : Words();
  };
  GivenProgram& command = job.command.emplace(
      GivenProgram{.step = job.plan.step_names().at(0),
                   .words = words("command"),
                   .folder = load_artifact<std::string>(store, given.at("folder")),
                   .outputs = words("outputs")});
  // A sweep's choices may name files.
  std::ranges::copy(words("space"), std::back_inserter(command.words));

  const Artifact& copies = given.at("files");
  const bool runs_in_copy =
      job.plan.find_step(command.step)->is_remote() || !split_list(store, copies).empty();
  if (job.run.resumed_from && runs_in_copy)
    command.new_copy = copy_again(store, command.folder, copies, upload_limit);
}

}  // namespace flowrun::cli
