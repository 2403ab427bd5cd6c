#include "runtime/run_code.hpp"

#include <unistd.h>

#include <ranges>

#include <fmt/format.h>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>

#include "runtime/commands/command_files.hpp"

namespace flowrun {
namespace {

void add_steps_in(const Plan& plan, NodeId id, std::set<NodeId>& steps) {
  if (plan.nodes[id].is_step()) steps.insert(id);
  for (const ScopeId body : plan.nodes[id].bodies) {
    for (const NodeId inner : plan.scopes[body].nodes) add_steps_in(plan, inner, steps);
  }
}

/// The steps whose end, and not whose result, the node waits for.
std::set<NodeId> steps_awaited_by(const Plan& plan, const Plan::Node& node) {
  std::set<NodeId> steps;
  for (const ValueId value : node.after) {
    const NodeId producer = plan.values[value].producer;
    if (producer != no_id && plan.nodes[producer].completion == value)
      add_steps_in(plan, producer, steps);
  }
  return steps;
}

// On some file systems every file is executable.
bool is_program(const fs::path& file) {
  return file.filename().native().find('.') == std::string::npos && !fs::is_directory(file) &&
         ::access(file.c_str(), X_OK) == 0;
}

}  // namespace

RunCode::RunCode(const RunSpec& spec, Catalog& catalog, ArtifactStore& store)
    : spec_(&spec), catalog_(&catalog), store_(&store), folder_(spec.working_folder()) {
  for (const Plan::Node& node : spec.plan.nodes) {
    Step& step = steps_.emplace_back();
    if (!node.is_step()) continue;
    // The steps of `exec` and `sweep` are flowrun's own, which is in no fingerprint.
    Code code = spec.command ? Code() : spec.code.codes.at(spec.code.code_of_step.at(node.name));
    step.runs_command = spec.runs_command(node);
    step.after = steps_awaited_by(spec.plan, node);
    for (const NodeId before : step.after) {
      const Code& other = at(steps_[before].fingerprint);
      code.machine = Digest::of(code.machine + other.machine).hex();
      const std::set known(code.parts.begin(), code.parts.end());
      std::ranges::copy_if(other.parts, std::back_inserter(code.parts),
                           [&](std::uint64_t part) { return !known.contains(part); });
    }
    // The files of `exec` and `sweep` are read once, so that all trials have the same code.
    if (spec.command && spec.command->step == node.name) {
      add_files(code, node, spec.command->words);
      for (const std::string& input : spec.command->inputs)
        code.files[input] = version_of(folder_ / input);
      std::erase_if(code.files, [&](const auto& file) { return spec.command->writes(file.first); });
    }
    step.fingerprint = add(std::move(code));
  }
}

Digest RunCode::add(Code code) {
  const Digest fingerprint = code.fingerprint();
  codes_.emplace(fingerprint, std::move(code));
  return fingerprint;
}

const Code* RunCode::find(const Digest& fingerprint) {
  if (!codes_.contains(fingerprint)) {
    std::optional<Code> stored = catalog_->find_code(fingerprint);
    if (!stored) return nullptr;
    codes_[fingerprint] = *std::move(stored);
  }
  return &at(fingerprint);
}

Digest RunCode::of_task(const Dataflow::Ready& task) {
  Step& step = steps_[task.step];
  const auto has_sources = [&](NodeId before) { return !steps_[before].sources.empty(); };
  if (spec_->command || !(step.runs_command || std::ranges::any_of(step.after, has_sources)))
    return step.fingerprint;

  Code code = at(step.fingerprint);
  if (step.runs_command) add_files(code, spec_->plan.nodes[task.step], words_of(task));
  for (const NodeId before : step.after)
    code.files.insert(steps_[before].sources.begin(), steps_[before].sources.end());
  for (const auto& [name, version] : code.files) {
    if (is_source(name) || is_program(folder_ / name)) step.sources[name] = version;
  }
  return add(std::move(code));
}

// Files and folders that are given as artifacts are in the task's key already.
std::vector<std::string> RunCode::words_of(const Dataflow::Ready& task) {
  std::vector<std::string> words;
  for (const Artifact& input : task.inputs) {
    const std::string type = store_->envelope(input).type;
    if (type == type_tag<std::string>()) words.push_back(to_text(*store_, input));
    if (type == type_tag<decltype(words)>())
      std::ranges::copy(load_artifact<decltype(words)>(*store_, input), std::back_inserter(words));
  }
  return words;
}

void RunCode::add_files(Code& code, const Plan::Node& step, const std::vector<std::string>& words) {
  const auto own_path = step.options.environment.find("PYTHONPATH");
  auto [names, guessed] = files_of_command(words, folder_,
                                           own_path == step.options.environment.end()
                                               ? variable("PYTHONPATH").value_or("")
                                               : own_path->second);
  guessed_.merge(guessed);
  const bool uses_our_path = !step.is_remote() && step.options.conda.empty() && !words.empty() &&
                             words[0].find('/') == std::string::npos;
  if (const auto program = uses_our_path ? find_program(words[0]) : std::nullopt)
    names.insert(fs::absolute(*program));
  for (const std::string& name : names) code.files[name] = version_of(folder_ / name);
}

std::optional<std::string> RunCode::change(const std::optional<Digest>& earlier,
                                           const Digest& now) {
  if (earlier == now) return std::nullopt;
  const Code* before = earlier ? find(*earlier) : nullptr;
  if (!before) return "it is not known which code ran";
  const auto [known, is_new] = changes_.try_emplace({*earlier, now});
  if (!is_new) return known->second;

  const Code& code = at(now);
  if (before->machine != code.machine)
    return known->second = name_changed_part(*before, code) + " changed";
  for (const auto& [name, version] : before->files) {
    const auto current = code.files.find(name);
    if (version != (current == code.files.end() ? version_of(folder_ / name) : current->second))
      return known->second = name + " changed";
  }
  // Any other file that has appeared is taken to be one that the command wrote.
  for (const std::string& name : std::views::keys(code.files)) {
    if (name.ends_with(".py") && !before->files.contains(name))
      return known->second = name + " is new";
  }
  return std::nullopt;
}

std::vector<CodeChange> RunCode::changes_since(RunId run) {
  std::vector<CodeChange> changes;
  std::set<std::string> changed;
  for (const auto& [name, fingerprint] : catalog_->fingerprints_of(run)) {
    const auto step = spec_->plan.step_ids.find(name);
    if (step == spec_->plan.step_ids.end() || changed.contains(name)) continue;
    if (auto what = change(fingerprint, steps_[step->second].fingerprint))
      changes.push_back({*changed.insert(name).first, *std::move(what)});
  }
  return changes;
}

// The nearest of the user's own functions says more than a library's template does.
std::string RunCode::name_changed_part(const Code& earlier, const Code& now) const {
  const std::set known(earlier.parts.begin(), earlier.parts.end());
  for (const std::uint64_t part : now.parts) {
    if (known.contains(part)) continue;
    std::string name = readable_name(spec_->code.names.at(part));
    if (name.starts_with("_GLOBAL__") || name.starts_with("__static_init"))
      return "a global's initialiser";
    const bool is_compilers = name.find('.') != std::string::npos && !name.starts_with("lib") &&
                              name.find(' ') == std::string::npos;
    if (!name.empty() && !is_compilers && !name.starts_with("flowrun::") &&
        !name.starts_with("std::") && !name.starts_with("cereal::"))
      return name;
  }
  return "its function, or a type or constant in it,";
}

void RunCode::keep_files(Code& code) {
  code.kept.clear();
  std::map<fs::path, std::vector<std::string>> unseen_by_folder;
  for (const auto& file : code.files) {
    const fs::path name = file.first;
    // Settings from outside the project are where credentials are kept.
    const bool is_wanted = name.is_absolute()
                               ? name.extension() == ".py" || name.extension() == ".sh"
                               : is_source(name) || is_program(folder_ / name) ||
                                     (spec_->command && name.extension() == ".json");
    std::error_code error;
    if (!copies_.try_emplace(file).second || !is_wanted ||
        fs::file_size(folder_ / name, error) > largest_code_file)
      continue;
    unseen_by_folder[name.is_absolute() ? name.parent_path() : folder_].push_back(folder_ / name);
  }
  ArtifactStore store = *store_;
  store.mask(spec_->resources.secrets);
  for (const auto& [folder, paths] : unseen_by_folder) {
    for (const fs::path& path : files_not_ignored(folder, paths)) {
      auto file = code.files.find(path.lexically_relative(folder_));
      if (file == code.files.end()) file = code.files.find(path);
      if (file != code.files.end() && fs::is_regular_file(path))
        copies_[*file] = save_artifact(store, File(path));
    }
  }
  for (const auto& file : code.files) {
    if (const auto& copy = copies_.at(file))
      code.kept[fs::path(file.first).relative_path()] = *copy;
  }
}

Code RunCode::keep_sources() const {
  const auto& sources = spec_->code.sources;
  const std::string& first = sources.begin()->first;
  const std::string shared(first.begin(),
                           std::ranges::mismatch(first, sources.rbegin()->first).in1);
  Code code;
  store_->in_batches([&](ArtifactStore& batch) {
    batch.mask(spec_->resources.secrets);
    for (const auto& [path, text] : sources) {
      const std::string name = path.substr(shared.rfind('/') + 1);
      const std::string file_name = fs::path(name).filename();
      code.files[name] = Digest::of(text).hex();
      code.kept[name] = batch.put({.type = Codec<File>::type(),
                                   .format = std::string(formats::bytes),
                                   .preview = file_name,
                                   .file_name = file_name},
                                  text);
    }
  });
  return code;
}

EditWatch::After EditWatch::check(const Before& before, bool is_trial, bool succeeded) {
  const fs::path folder = spec_->working_folder();
  // JSON may be settings or results. Doubt costs one task a rerun, but would stop a whole study.
  const auto is_written_by_people = [&](const std::string& name) {
    return is_source(name) || is_program(folder / name) || only_read_.contains(name) ||
           (name.ends_with(".json") && !is_trial);
  };
  After after{before.code};
  for (const auto& [name, version] : before.code.files) {
    if (version_of(folder / name) == version) {
      if (spec_->command && succeeded && !before.guessed_files.contains(name))
        only_read_.insert(name);
    } else if (is_written_by_people(name)) {
      return {{}, name};
    } else {
      after.code.files.erase(name);
      after.code.kept.erase(fs::path(name).relative_path());
    }
  }
  return after;
}

std::string describe_changes(const std::vector<CodeChange>& changes, const RunRecord& resumed,
                             const RunSpec& spec) {
  if (changes.empty()) return "";
  std::size_t width = 0;
  for (const CodeChange& change : changes) width = std::max(width, change.step.size());
  std::string rows;
  bool keeps_all = true;
  for (const auto& [step, what] : changes) {
    const bool is_kept = spec.reuse.contains(step);
    keeps_all &= is_kept;
    rows += fmt::format("  {:{}}  {}{}\n", step, width, one_line(what),
                        is_kept ? "; --reuse accepts that" : "");
  }
  return fmt::format(
      "Changed since {}{}:\n{}", resumed.name(),
      keeps_all ? "" : " (to keep its results all the same: --reuse STEP or --reuse all)", rows);
}

}  // namespace flowrun
