#include "running/parameters.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/artifacts/inspect.hpp>

#include "config/config.hpp"
#include "console.hpp"
#include "plan/validate.hpp"
#include "running/parameter_file.hpp"
#include "running/parameter_text.hpp"

namespace flowrun::cli {
namespace {

/// "file" or "directory" if the type is one of them or a list of them, else nothing.
std::optional<std::string> kind_on_disk(const std::string& type) {
  const std::string kind = element_type(type).value_or(type);
  return kind == "file" || kind == "directory" ? std::optional(kind) : std::nullopt;
}

Document from_flag(const std::optional<std::string>& text, const std::string& type) {
  if (!text && type == "bool") return true;
  if (!text) throw UsageError("it needs a value; write one that starts with -- after an =");
  if (!text->starts_with('@') || is_textual(type)) return parse_typed(*text, type);
  return parse_typed(read_text_file(text->substr(1)), type);
}

class Resolver {
 public:
  Resolver(FlowProgram& program, ArtifactStore& store, const ParameterSources& sources)
      : program_(&program), store_(&store), sources_(&sources) {
    for (const std::string& file : sources.files) read_values(file);
  }

  ParameterRecord resolve(const Plan::Parameter& parameter) {
    const std::string& type = program_->plan().values[parameter.value].type;
    const auto& flags = sources_->flags;
    if (std::ranges::count(flags, parameter.name, &GivenParameter::name) > 1)
      throw UsageError("it is given twice");

    if (const auto flag = std::ranges::find(flags, parameter.name, &GivenParameter::name);
        flag != flags.end()) {
      return accept(parameter, type, from_flag(flag->text, type));
    }
    if (const auto filed = from_files_.find(parameter.name); filed != from_files_.end()) {
      const Document& value = filed->second;
      return accept(parameter, type,
                    value.is_string() ? parse_typed(value.get<std::string>(), type) : value);
    }
    if (const auto earlier = sources_->inherited.find(parameter.name);
        earlier != sources_->inherited.end()) {
      return inherit(parameter, type, earlier->second);
    }
    if (!parameter.fallback)
      throw UsageError("it is required" +
                       (parameter.help.empty() ? "" : " (" + parameter.help + ")"));
    return accept(parameter, type, from_cbor(*parameter.fallback));
  }

 private:
  void read_values(const std::string& file) {
    std::vector<std::string> names;
    for (const Plan::Parameter& parameter : program_->plan().parameters)
      names.push_back(parameter.name);
    const Document values = read_parameter_file(file);
    for (const auto& [key, value] : values.items()) {
      std::string name = key;
      if (std::ranges::count(names, name) == 0) std::ranges::replace(name, '_', '-');
      if (std::ranges::count(names, name) == 0) {
        throw UsageError(fmt::format("{}: {} has no parameter '{}'{}", file, program_->plan().flow,
                                     one_line(key, 60), suggest(name, names)));
      }
      from_files_[name] = value;
    }
  }

  ParameterRecord accept(const Plan::Parameter& parameter, const std::string& type,
                         const Document& given) {
    Document value = from_cbor(program_->parse_parameter(parameter.name, to_cbor(given)));
    check_study_setting(program_->plan(), parameter.name, value);
    if (!kind_on_disk(type)) return {.value = save_document(*store_, std::move(value), type)};
    return store_paths(type, value.is_array() ? value.get<std::vector<std::string>>()
                                              : std::vector{value.get<std::string>()});
  }

  ParameterRecord store_paths(const std::string& type, std::vector<std::string> paths) {
    std::vector<Artifact> stored;
    for (std::string& path : paths) {
      if (path.empty()) throw UsageError("its path is empty");
      path = fs::absolute(path);
      stored.push_back(kind_on_disk(type) == "file"
                           ? Codec<File>::save(*store_, File(path))
                           : Codec<Directory>::save(*store_, Directory(path)));
    }
    return {.value = element_type(type) ? gather_list(*store_, stored, type) : stored.at(0),
            .paths = std::move(paths)};
  }

  ParameterRecord inherit(const Plan::Parameter& parameter, const std::string& type,
                          const ParameterRecord& earlier) {
    if (store_->envelope(earlier.value).type != type)
      return accept(parameter, type, as_json(*store_, earlier.value));
    if (earlier.paths.empty()) return earlier;
    if (!std::ranges::all_of(earlier.paths,
                             [](const std::string& path) { return fs::exists(path); })) {
      tell(fmt::format("--{} is no longer where it was, so the copy kept with the run is used.\n",
                       parameter.name));
      return earlier;
    }
    ParameterRecord current = store_paths(type, earlier.paths);
    if (current.value != earlier.value)
      tell(fmt::format("--{} has changed on disk since that run.\n", parameter.name));
    return current;
  }

  FlowProgram* program_;
  ArtifactStore* store_;
  const ParameterSources* sources_;
  std::map<std::string, Document> from_files_;
};

std::string placeholder_for(const std::string& type) {
  static const std::map<std::string, std::string> by_type{
      {"bool", ""},      {"string", "TEXT"}, {"file", "FILE"},       {"directory", "FOLDER"},
      {"f32", "NUMBER"}, {"f64", "NUMBER"},  {"seconds", "DURATION"}};
  if (by_type.contains(type)) return by_type.at(type);
  if (type.size() <= 3) return "INTEGER";
  return element_type(type) ? "LIST" : "JSON";
}

}  // namespace

Parameters resolve_parameters(FlowProgram& program, ArtifactStore& store,
                              const ParameterSources& sources) {
  Resolver resolver(program, store, sources);
  Parameters parameters;
  for (const Plan::Parameter& parameter : program.plan().parameters) {
    try {
      parameters[parameter.name] = resolver.resolve(parameter);
    } catch (const std::exception& error) {
      throw UsageError(fmt::format("--{}: {}", parameter.name, error.what()));
    }
  }
  return parameters;
}

std::string describe_parameters(const Plan& plan) {
  const ArtifactStore no_store(BlobStore(""), "");  // A default holds no artifact.
  std::string text =
      fmt::format("\nParameters of {}:{}\n", plan.flow, plan.parameters.empty() ? " none" : "");
  for (const Plan::Parameter& parameter : plan.parameters) {
    const std::string value = parameter.choices.empty()
                                  ? placeholder_for(plan.values[parameter.value].type)
                                  : fmt::to_string(fmt::join(parameter.choices, "|"));
    const std::string fallback =
        parameter.fallback ? "default: " + preview_of(no_store, from_cbor(*parameter.fallback))
                           : "required";
    text += fmt::format("  {:<31} {}{}({})\n", fmt::format("--{} {}", parameter.name, value),
                        parameter.help, parameter.help.empty() ? "" : " ", fallback);
  }
  return text;
}

}  // namespace flowrun::cli
