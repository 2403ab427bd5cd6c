#include "runtime/parameters.hpp"

#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/user.hpp>

#include "core/validate.hpp"
#include "model/parameter_text.hpp"
#include "model/temporaries.hpp"
#include "runtime/known_files.hpp"
#include "store/finder.hpp"
#include "store/settings.hpp"
#include "store/toml.hpp"

namespace flowrun {
namespace {

Document from_toml(const toml::node& node) {
  if (const toml::table* table = node.as_table()) {
    Document object = Document::object();
    for (const auto& [key, value] : *table) object[std::string(key.str())] = from_toml(value);
    return object;
  }
  if (const toml::array* array = node.as_array()) {
    Document list = Document::array();
    for (const toml::node& element : *array) list.push_back(from_toml(element));
    return list;
  }
  if (node.is_string()) return node.as_string()->get();
  if (node.is_integer()) return node.as_integer()->get();
  if (node.is_floating_point()) return node.as_floating_point()->get();
  if (node.is_boolean()) return node.as_boolean()->get();
  throw UsageError(
      fmt::format("line {}: put a date or a time in quotes", node.source().begin.line));
}

Document read_toml(std::string_view text) try {
  return from_toml(parse_toml(text));
} catch (const toml::parse_error& error) {
  throw UsageError(
      fmt::format("not valid TOML at line {}: {}", error.source().begin.line, error.description()));
}

/// "file" or "directory" if the type is one of them or a list of them, else nothing.
std::optional<std::string> kind_on_disk(const std::string& type) {
  const std::string kind = element_type(type).value_or(type);
  return kind == "file" || kind == "directory" ? std::optional(kind) : std::nullopt;
}

/// For work on what the user gave that touches no store, where any fault is the input's.
auto blaming_input(const auto& work) try { return work(); } catch (const std::exception& error) {
  throw UsageError(error.what());
}

/// Where it came from is kept with the run's number, which `latest` would not tell later.
ParameterRecord look_up_input(const std::string& text, const std::string& type,
                              const std::string& trigger) {
  Finder finder;
  Address address = Address::parse(text);
  for (const std::string& name : split(trigger, ' ')) {
    const Address cause = Address::parse(name);
    if (cause.flow == address.flow && address.run.starts_with(Address::latest))
      address.run = cause.run;
  }
  const RunRecord run = finder.run(address);
  address = {run.flow, std::to_string(run.number), address.task, address.artifact};
  const std::optional<Artifact> found = finder.find_artifact(run, address.task, address.artifact);
  // It may be a checkpoint or a temporary result, which its run or `gc` would free.
  const ArtifactStore& store = finder.artifacts();
  if (found && (run.status == Status::running || !Temporaries(finder.plan(run)).empty())) {
    const TemporaryBlobs blobs(store, *found, false);
    for (const std::set<Digest>& part : {blobs.outline, blobs.bulk})
      std::ranges::for_each(part, std::bind_front(&BlobStore::claim, &store.blobs()));
  }
  if (!found)
    blaming_input([&] { return finder.artifact(address); });  // Throws, and says what is missing.
  return {.value = finder.artifact(address, type),
          .paths = {fmt::format("{}/{}/{}", run.name(), address.task, address.artifact)}};
}

Document from_text(const std::string& text, const std::string& type) {
  return addressed_type(type) ? Document{{"address", text}} : parse_typed(text, type);
}

Document from_flag(const std::optional<std::string>& text, const std::string& type) {
  if (!text && type == "bool") return true;
  if (!text) throw UsageError("it needs a value; write one that starts with -- after an =");
  if (!names_value_file(*text, type)) return from_text(*text, type);
  return parse_typed(read_text_file(text->substr(1)), type);
}

class Resolver {
 public:
  Resolver(FlowServer& program, ArtifactStore& store, const ParameterSources& sources)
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
      return accept(parameter, type, blaming_input([&] { return from_flag(flag->text, type); }));
    }
    if (const auto filed = from_files_.find(parameter.name); filed != from_files_.end()) {
      const Document& value = filed->second;
      if (!value.is_string()) return accept(parameter, type, value);
      return accept(parameter, type,
                    blaming_input([&] { return from_text(value.get<std::string>(), type); }));
    }
    if (const auto earlier = sources_->inherited.find(parameter.name);
        earlier != sources_->inherited.end() && type != "config") {  // A config is read anew.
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
      if (name != key && values.contains(name))
        throw UsageError(fmt::format("{}: '{}' is given twice, once as '{}'", file, name, key));
      from_files_[name] = value;
    }
  }

  ParameterRecord accept(const Plan::Parameter& parameter, const std::string& type,
                         const Document& given) {
    const std::string cbor = blaming_input([&] { return to_cbor(given); });
    Document value = from_cbor(program_->parse_parameter(parameter.name, cbor));
    if (const auto wanted = addressed_type(type))
      return look_up_input(value.at("address"), *wanted, sources_->trigger);
    blaming_input([&] { check_study_settings(program_->plan(), {{parameter.name, value}}); });
    if (!kind_on_disk(type)) return {.value = save_document(*store_, std::move(value), type)};
    return store_paths(type, value.is_array() ? value.get<std::vector<std::string>>()
                                              : std::vector{value.get<std::string>()});
  }

  ParameterRecord store_paths(const std::string& type, std::vector<std::string> paths) {
    for (std::string& path : paths) {
      if (path.empty()) throw UsageError("its path is empty");
      path = fs::absolute(path);
    }
    const auto whole = [&](std::span<const Artifact> stored) {
      return element_type(type) ? gather_list(*store_, stored, type) : stored[0];
    };
    Finder finder;
    Artifact value =
        KnownFiles(finder, *store_).save(paths, kind_on_disk(type) == "directory", whole);
    return {.value = std::move(value), .paths = std::move(paths)};
  }

  ParameterRecord inherit(const Plan::Parameter& parameter, const std::string& type,
                          const ParameterRecord& earlier) {
    const std::string stored = store_->envelope(earlier.value).type;
    if (const auto wanted = addressed_type(type)) {
      if (stored == *wanted || *wanted == any_type) return earlier;
      throw UsageError(fmt::format("it was of type {}; give the address of a {}", stored, *wanted));
    }
    if (stored != type) return accept(parameter, type, as_json(*store_, earlier.value));
    if (!kind_on_disk(type) || earlier.paths.empty()) return earlier;
    if (!std::ranges::all_of(earlier.paths, [](const std::string& path) {
          return ::access(path.c_str(), R_OK) == 0;
        })) {
      tell(
          fmt::format("--{} is no longer where it was, or you may not read it, so the copy kept "
                      "with the run is used.\n",
                      parameter.name));
      return earlier;
    }
    ParameterRecord current = store_paths(type, earlier.paths);
    if (current.value != earlier.value)
      tell(fmt::format("--{} has changed on disk since that run.\n", parameter.name));
    return current;
  }

  FlowServer* program_;
  ArtifactStore* store_;
  const ParameterSources* sources_;
  std::map<std::string, Document> from_files_;
};

}  // namespace

bool names_value_file(const std::string& text, const std::string& type) {
  return text.starts_with('@') && !is_textual(type) && !addressed_type(type);
}

Document read_parameter_file(const fs::path& path) {
  const std::string text = read_text_file(path);
  const std::string extension = lowercase(path.extension().native());
  const bool is_json =
      extension == ".json" || (extension != ".toml" && trim(text).starts_with('{'));
  try {
    Document values = is_json ? parse_json(text) : read_toml(text);
    if (!values.is_object()) throw UsageError(R"(expected an object, such as {"epochs": 2})");
    return values;
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", path.native(), error.what()));
  }
}

Parameters resolve_parameters(FlowServer& program, ArtifactStore& store,
                              const ParameterSources& sources) {
  Resolver resolver(program, store, sources);
  Parameters parameters;
  for (const Plan::Parameter& parameter : program.plan().parameters) {
    try {
      parameters[parameter.name] = resolver.resolve(parameter);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("--{}: {}", parameter.name, error.what()));
    } catch (const std::exception& error) {
      throw Error(fmt::format("--{}: {}", parameter.name, error.what()));
    }
  }
  return parameters;
}

}  // namespace flowrun
