#include "config/config.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>
#include <toml++/toml.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "plan/validate.hpp"

namespace flowrun {
namespace {

/// One table of the file. It notes which keys it was asked for, to refuse all others.
class Section {
 public:
  Section(const toml::node& node, const fs::path& file) : node_(&node), file_(&file) {
    if (!node.is_table()) refuse(node, "expected a table");
  }

  [[noreturn]] void refuse(const toml::node& node, std::string_view problem) const {
    throw UsageError(fmt::format("{}:{}: {}", file_->native(), node.source().begin.line, problem));
  }

  const toml::node* find(const std::string& key) {
    known_.push_back(key);
    return node_->as_table()->get(key);
  }

  /// Leaves `target` alone if the key is absent. `convert` may throw `UsageError`.
  template <class T, class Convert>
  void read(const std::string& key, T& target, Convert convert) {
    const toml::node* node = find(key);
    try {
      if (node) target = convert(*node);
    } catch (const UsageError& error) {
      refuse(*node, fmt::format("{}: {}", key, error.what()));
    }
  }

  void require(bool holds, std::string_view problem) const {
    if (!holds) refuse(*node_, problem);
  }

  void refuse_other_keys() const {
    for (const auto& [key, node] : *node_->as_table()) {
      if (std::ranges::count(known_, key.str()) > 0) continue;
      refuse(node, fmt::format("there is no key '{}'{}", key.str(), suggest(key.str(), known_)));
    }
  }

 private:
  const toml::node* node_;
  const fs::path* file_;
  std::vector<std::string> known_;
};

std::string toml_text(const toml::node& node) {
  if (!node.is_string()) throw UsageError("expected a string in quotes");
  return node.as_string()->get();
}

std::vector<std::string> toml_texts(const toml::node& node) {
  if (!node.is_array()) throw UsageError(R"(expected a list of strings, such as ["a", "b"])");
  std::vector<std::string> texts;
  for (const toml::node& element : *node.as_array()) texts.push_back(toml_text(element));
  return texts;
}

bool toml_bool(const toml::node& node) {
  if (!node.is_boolean()) throw UsageError("expected true or false");
  return node.as_boolean()->get();
}

int toml_count(const toml::node& node) {
  const std::int64_t count = node.is_integer() ? node.as_integer()->get() : 0;
  if (count < 1 || count > INT32_MAX) throw UsageError("expected a whole number from 1");
  return static_cast<int>(count);
}

std::uint64_t toml_size(const toml::node& node) { return parse_size(toml_text(node)); }
auto toml_duration(const toml::node& node) { return parse_duration(toml_text(node)); }

std::string checked_host(const std::string& host) {
  if (host.empty() || host.starts_with('-') || host.find_first_of(" \t\n") != std::string::npos)
    throw UsageError(fmt::format("'{}' is not the name of a host", host));
  return host;
}

StoreSettings read_store(Section section, const fs::path& folder) {
  StoreSettings store;
  section.read("blobs", store.blobs, [&](const toml::node& node) -> std::string {
    std::string place = toml_text(node);
    if (place.find("://") == std::string::npos) return (folder / place).lexically_normal();
    if (!place.starts_with("s3://")) throw UsageError("expected a folder, or s3://BUCKET/PREFIX");
    return place;
  });
  section.read("endpoint", store.endpoint, toml_text);
  section.read("region", store.region, toml_text);
  section.read("cache", store.cache, toml_size);
  section.read("patience", store.patience, toml_duration);
  section.refuse_other_keys();
  return store;
}

void read_slurm_keys(Section& section, ExecutorSettings& executor) {
  executor.type = ExecutorSettings::Type::slurm;
  executor.hosts = {""};
  section.read("host", executor.hosts[0],
               [](const toml::node& node) { return checked_host(toml_text(node)); });
  section.read("gpu_type", executor.gpu_type, toml_text);
  section.read("sbatch_options", executor.sbatch_options, toml_texts);
  for (const char* key : {"partition", "account", "qos"}) {
    std::string value;
    section.read(key, value, toml_text);
    if (!value.empty()) executor.sbatch_options.push_back(fmt::format("--{}={}", key, value));
  }
}

ExecutorSettings read_executor(const std::string& name, Section section) {
  ExecutorSettings executor{.name = name};
  section.require(is_valid_name(name) && name != "local",
                  fmt::format("'{}' cannot be the name of an executor", name));
  std::string type;
  section.read("type", type, [](const toml::node& node) {
    std::string given = toml_text(node);
    if (given == "ssh" || given == "slurm") return given;
    throw UsageError(
        fmt::format("there is no type '{}'{}", given, suggest(given, {"ssh", "slurm"})));
  });
  section.require(!type.empty(), R"(an executor needs type = "ssh" or "slurm")");
  if (type == "slurm") {
    read_slurm_keys(section, executor);
  } else {
    section.read("hosts", executor.hosts, [](const toml::node& node) {
      std::vector<std::string> hosts = toml_texts(node);
      std::ranges::for_each(hosts, checked_host);
      return hosts;
    });
  }
  section.read("ssh_options", executor.ssh_options, toml_texts);
  section.read("folder", executor.folder, toml_text);
  section.read("setup", executor.setup, toml_text);
  section.read("allow_cpu", executor.allow_cpu, toml_bool);
  section.read("max_tasks", executor.max_tasks, toml_count);
  section.read("patience", executor.patience, toml_duration);
  section.refuse_other_keys();
  section.require(!executor.hosts.empty(), R"(an ssh executor needs hosts = ["NAME", ...])");
  if (executor.folder.starts_with("~/")) executor.folder.erase(0, 2);
  return executor;
}

Route read_route(Section section, const Config& config) {
  Route route;
  section.read("executor", route.executor, [&](const toml::node& node) {
    std::string name = toml_text(node);
    config.check_executor(name);
    return name;
  });
  section.read("flow", route.flow, toml_text);
  section.read("step", route.step, toml_text);
  section.read("gpu", route.gpu, toml_bool);
  section.read("cpus", route.cpus, toml_count);
  section.read("memory", route.memory, toml_size);
  section.refuse_other_keys();
  section.require(!route.executor.empty(), "a route needs an executor");
  return route;
}

std::optional<fs::path> find_config_file() {
  if (const auto named = variable("FLOWRUN_CONFIG"))
    return named->empty() ? std::nullopt : std::optional(fs::absolute(*named));
  std::vector<fs::path> folders{fs::current_path()};
  while (folders.back().has_relative_path()) folders.push_back(folders.back().parent_path());
  folders.push_back(user_config_folder());
  for (const fs::path& folder : folders) {
    if (std::error_code unreadable; fs::exists(folder / "flowrun.toml", unreadable))
      return folder / "flowrun.toml";
  }
  return std::nullopt;
}

}  // namespace

Config Config::load() {
  const std::optional<fs::path> file = find_config_file();
  return file ? parse(read_text_file(*file), *file) : Config();
}

Config Config::parse(std::string_view text, const fs::path& file) try {
  const toml::table root = toml::parse(text);
  Section top(root, file);
  Config config{.file = file};
  const toml::node* store = top.find("store");
  const toml::node* executors = top.find("executors");
  const toml::node* routes = top.find("routes");
  top.refuse_other_keys();

  if (store) config.store = read_store({*store, file}, file.parent_path());
  if (executors) {
    if (!executors->is_table()) top.refuse(*executors, "write each executor as [executors.NAME]");
    for (const auto& [key, node] : *executors->as_table()) {
      const std::string name(key.str());
      config.executors[name] = read_executor(name, {node, file});
    }
  }
  if (routes) {
    if (!routes->is_array()) top.refuse(*routes, "write each route as [[routes]]");
    for (const toml::node& node : *routes->as_array())
      config.routes.push_back(read_route({node, file}, config));
  }
  return config;
} catch (const toml::parse_error& error) {
  throw UsageError(
      fmt::format("{}:{}: {}", file.native(), error.source().begin.line, error.description()));
}

void Config::check_executor(const std::string& name) const {
  if (name == "local" || executors.contains(name)) return;
  std::vector<std::string> names{"local"};
  std::ranges::copy(std::views::keys(executors), std::back_inserter(names));
  throw UsageError(
      fmt::format("there is no executor '{}'{}", name,
                  file.empty() ? "; name it in a flowrun.toml" : suggest(name, names)));
}

fs::path user_config_folder() {
  const fs::path home = nonempty_variable("HOME").value_or("/");
  return fs::path(nonempty_variable("XDG_CONFIG_HOME").value_or(home / ".config")) / "flowrun";
}

std::string read_text_file(const fs::path& path) try {
  std::string text = read_file(path);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.find('\0') != std::string::npos)
    throw Error(path.native() + " is UTF-16 or not text; save it as UTF-8");
  return text;
} catch (const Error& error) {
  throw UsageError(error.what());
}

}  // namespace flowrun
