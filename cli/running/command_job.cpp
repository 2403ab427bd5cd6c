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

/// The most of a folder that is sent to another machine, unless `--max-upload` says otherwise.
constexpr std::uint64_t default_upload_limit = 256_MiB;

/// As a path from the folder.
std::string checked_input(const fs::path& folder, const std::string& given) {
  fs::path path = (folder / given).lexically_normal().lexically_relative(folder);
  if (!path.has_filename()) path = path.parent_path();
  if (path == "." || *path.begin() == "..") {
    throw UsageError(fmt::format(
        "--input '{}' must be inside this folder; make a link to it here, and name that", given));
  }
  if (!fs::exists(folder / path))
    throw UsageError(fmt::format("--input '{}': there is no such file or folder", given));
  return path;
}

Artifact as_copies(ArtifactStore& store, const Artifact& folder) {
  return gather_list(store, std::vector{folder}, type_tag<std::vector<Directory>>());
}

std::uint64_t size_of_copy(const ArtifactStore& store, const Document& entries) {
  std::uint64_t size = 0;
  for (const Document& entry : entries) {
    if (const auto file = artifact_in(entry)) size += store.envelope(*file).size;
  }
  return size;
}

}  // namespace

void describe_command(Job& job, ArtifactStore& store, const RunOptions& options,
                      const std::optional<fs::path>& other_folder) {
  const std::map<std::string, Artifact> given = job.inputs.parameter_values();
  const auto words = [&](const std::string& name) {
    return given.contains(name) ? load_artifact<Words>(store, given.at(name)) : Words();
  };
  GivenProgram& command = job.command.emplace(GivenProgram{
      .step = job.plan.step_names().at(0),
      .words = words("command"),
      .folder = other_folder.value_or(load_artifact<std::string>(store, given.at("folder"))),
      .outputs = words("outputs")});
  // A sweep's choices may name files.
  std::ranges::copy(words("space"), std::back_inserter(command.words));
  for (std::string& word : command.words) word = job.resources.secrets.with_values(word);
  const bool has_folder = fs::is_directory(command.folder);
  for (const std::string& input : has_folder ? words("input") : Words())
    command.inputs.push_back(checked_input(command.folder, input));

  const std::vector<Artifact> copies = split_list(store, given.at("files"));
  if (!job.plan.find_step(command.step)->is_remote() && has_folder && !other_folder) {
    command.new_copy = gather_list(store, {}, type_tag<std::vector<Directory>>());
    return;
  }
  const Document earlier = copies.empty() ? Document() : load_document(store, copies[0]);
  const auto copy = [&] {
    const std::uint64_t usual = size_of_copy(store, earlier) + default_upload_limit;
    return as_copies(store, options.no_upload
                                ? save_folder(store, {}, {})
                                : store_working_files(store, command.folder, command.inputs,
                                                      options.upload_limit.value_or(usual)));
  };
  const bool had_no_upload = !copies.empty() && earlier.empty();
  if (!job.run.resumed_from) {
    job.inputs.parameters["files"] = {.value = copy()};
  } else if (!has_folder) {
    tell(fmt::format("{} is gone, so the copy kept with the run is used.\n",
                     command.folder.native()));
  } else if (!had_no_upload || other_folder || !command.inputs.empty()) {
    command.new_copy = copy();
  }
}

}  // namespace flowrun::cli
