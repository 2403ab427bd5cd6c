// The flow behind `flowrun sweep`.

#include <flowrun/flow.hpp>

#include "built_in/score_reader.hpp"
#include "built_in/search_space.hpp"
#include "built_in/working_folder.hpp"
#include "flow/command.hpp"

namespace flowrun::cli {
namespace {

using Words = std::vector<std::string>;

std::tuple<double, Directory> try_command(Trial& trial, const Words& command, const Words& space,
                                          const std::string& folder,
                                          const std::vector<Directory>& copy) {
  for (const auto& [name, domain] : parse_search_space(space)) trial.suggest(name, domain);
  const fs::path files = trial.store().new_folder();
  Outputs outputs(trial, {{"files", files}});
  ScoreReader scores(trial);
  run_program(
      trial,
      {.arguments = fill_in(command, trial.parameters()),
       .folder = WorkingFolder::of(folder, copy),
       .environment = {{"FLOWRUN_OUTPUT", files}}},
      outputs,
      [&](std::string_view bytes) {
        if (trial.rank() == 0) scores.feed(bytes);
      },
      scores.goes_by_names());
  return {trial.rank() == 0 ? scores.finish() : 0, Directory(files)};
}

/// With one objective, the front is the best trial alone.
auto keep_best(const std::vector<double>& scores, const std::vector<Point>& front,
               const std::vector<Ref<Directory>>& files) {
  return std::tuple{scores.at(0), front.at(0), files.at(0), front};
}

void sweep(Flow& flow) {
  const auto command = flow.required<Words>("command", "The program and its arguments");
  const auto space = flow.required<Words>("space", "Each --param", parse_search_space);
  const WorkingFolder folder(flow);
  const StudyOptions search{.direction = flow.required<std::string>("direction"),
                            .trials = flow.param("trials", 100),
                            .time = flow.param("time", Seconds()),
                            .sampler = flow.param("sampler", "auto"),
                            .pruner = flow.param("pruner", "median"),
                            .min_reports = flow.param("min-reports", 1),
                            .first = flow.param("first", std::vector<Point>()),
                            .constraints = flow.param("constraints", ""),
                            .start_from = flow.param("start-from", "")};
  const auto [scores, parameters, files] = flow.study("trial", try_command, search)
                                               .front(command, space, folder.path, folder.copy)
                                               .as("score", "parameters", "files");
  flow.step("best", keep_best)(scores, parameters, files)
      .as("score", "parameters", "files", "front");
}

}  // namespace
}  // namespace flowrun::cli

int main(int argc, char** argv) { return flowrun::main(argc, argv, "sweep", flowrun::cli::sweep); }
