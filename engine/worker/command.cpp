#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/artifacts/json_reader.hpp>
#include <flowrun/flow.hpp>

#include "worker/program.hpp"

namespace flowrun {
namespace {

/// Turns a command step's inputs into the words of its command.
struct Spelling {
  std::vector<std::string> words;
  std::vector<Outputs::Place> outputs;

  void add(ArtifactStore& store, const Artifact& argument) {
    const Envelope envelope = store.envelope(argument);
    if (envelope.type.starts_with("output<")) {
      std::string name = fs::path(to_text(store, argument)).filename();
      words.push_back(store.new_folder() / name);
      if (envelope.type == type_tag<Output<Directory>>()) fs::create_directory(words.back());
      if (name.empty() || std::ranges::count(outputs, name, &Outputs::Place::name) > 0)
        name += std::to_string(outputs.size() + 1);
      outputs.push_back({name, words.back()});
    } else if (envelope.type == type_tag<File>() || envelope.type == type_tag<Directory>()) {
      words.push_back(detail::OnDisk(store, argument).path());
    } else if (element_type(envelope.type)) {
      for (const Artifact& element : split_list(store, argument)) add(store, element);
    } else if (envelope.format == formats::value) {
      words.push_back(to_text(store, argument));
    } else {
      words.push_back(store.new_folder() / (envelope.type + "." + envelope.format));
      export_artifact(store, argument, words.back());
    }
  }
};

}  // namespace

std::vector<Artifact> detail::run_command(Task& task, std::span<const Artifact> arguments,
                                          std::initializer_list<SaveOutput> savers) {
  Spelling spelling;
  for (const Artifact& argument : arguments) spelling.add(task.store(), argument);
  if (spelling.words.empty()) throw Error("the command is empty");
  Outputs outputs(task, spelling.outputs);
  run_program(task, {.arguments = spelling.words}, outputs);
  std::vector<Artifact> results;
  for (const SaveOutput save : savers) {
    const fs::path& path = spelling.outputs.at(results.size()).path;
    if (!fs::exists(path)) {
      throw Error(fmt::format("{} did not write its output {}", spelling.words[0],
                              path.filename().native()));
    }
    results.push_back(save(task.store(), path));
  }
  return results;
}

void detail::read_json_file(const fs::path& path, const Take& take) try {
  const Document json = parse_json(read_file(path));
  take(Reader(json, nullptr));
} catch (const std::exception& error) {
  throw Error(fmt::format("cannot read the output {}: {}", path.filename().native(), error.what()));
}

}  // namespace flowrun
