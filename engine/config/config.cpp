#include "config/config.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include <flowrun/support/process.hpp>

#include "config/cloud_keys.hpp"
#include "plan/rules.hpp"

namespace flowrun {
namespace {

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

ExecutorSettings::Type toml_executor_type(const toml::node& node) {
  // In the order of the enumeration.
  const std::vector<std::string> names{"ssh", "slurm", "kubernetes", "batch", "ec2"};
  const std::string given = toml_text(node);
  const auto found = std::ranges::find(names, given);
  if (found == names.end())
    throw UsageError(fmt::format("there is no type '{}'{}", given, suggest(given, names)));
  return static_cast<ExecutorSettings::Type>(found - names.begin());
}

ExecutorSettings read_executor(const std::string& name, Section section,
                               const CloudSettings& cloud) {
  using enum ExecutorSettings::Type;
  ExecutorSettings executor{.name = name, .cloud = cloud};
  section.require(is_valid_name(name) && name != "local",
                  fmt::format("'{}' cannot be the name of an executor", name));
  section.require(section.find("type"),
                  R"(an executor needs type = "ssh", "slurm", "kubernetes", "batch" or "ec2")");
  section.read("type", executor.type, toml_executor_type);
  if (executor.has_queue()) {
    executor.hosts = {""};
    section.read("max_wait", executor.max_wait, toml_duration);
  }
  if (executor.is_cloud()) read_cloud_keys(section, executor);
  if (executor.type == slurm) read_slurm_keys(section, executor);
  if (executor.type == ssh) {
    section.read("hosts", executor.hosts, [](const toml::node& node) {
      std::vector<std::string> hosts = toml_texts(node);
      std::ranges::for_each(hosts, checked_host);
      return hosts;
    });
  }
  if (!executor.runs_containers()) section.read("ssh_options", executor.ssh_options, toml_texts);
  section.read("folder", executor.folder, toml_text);
  section.read("setup", executor.setup, toml_text);
  section.read("allow_cpu", executor.allow_cpu, toml_bool);
  section.read("max_tasks", executor.max_tasks, toml_count);
  section.read("patience", executor.patience, toml_duration);
  section.refuse_other_keys();
  section.require(executor.type != ssh || !executor.hosts.empty(),
                  R"(an ssh executor needs hosts = ["NAME", ...])");
  section.require(!executor.runs_containers() || !executor.cloud.image.empty(),
                  R"(this executor needs image = "NAME"; docs/cloud.md has its recipe)");
  section.require(executor.type != batch || !executor.cloud.queue.empty(),
                  R"(a batch executor needs queue = "NAME")");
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
  return file ? parse(read_text_file(*file), *file) : parse("", {});
}

Config Config::parse(std::string_view text, const fs::path& file) try {
  const toml::table root = parse_toml(text);
  Section top(root, file);
  Config config{.file = file};
  const toml::node* store = top.find("store");
  const toml::node* executors = top.find("executors");
  const toml::node* routes = top.find("routes");
  const toml::node* prices = top.find("prices");
  top.refuse_other_keys();

  if (store) config.store = read_store({*store, file}, file.parent_path());
  CloudSettings cloud{.bucket = config.store};
  if (!cloud.bucket.blobs.starts_with("s3://")) cloud.bucket.blobs.clear();
  if (prices) cloud.prices = read_prices({*prices, file}, file);
  config.executors["aws"] = {
      .name = "aws", .type = ExecutorSettings::Type::ec2, .cloud = cloud, .is_built_in = true};
  if (executors) {
    if (!executors->is_table()) top.refuse(*executors, "write each executor as [executors.NAME]");
    for (const auto& [key, node] : *executors->as_table()) {
      const std::string name(key.str());
      config.executors[name] = read_executor(name, {node, file}, cloud);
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

void Config::apply(const CloudOptions& options) {
  for (ExecutorSettings& executor : std::views::values(executors)) {
    CloudSettings& cloud = executor.cloud;
    const CloudOptions chosen =
        options.over({cloud.vm_type, cloud.region, cloud.image, cloud.spot});
    cloud.vm_type = chosen.vm_type;
    cloud.region = chosen.region;
    cloud.image = chosen.image;
    cloud.spot = *chosen.spot;
  }
}

fs::path user_config_folder() {
  const fs::path home = nonempty_variable("HOME").value_or("/");
  return fs::path(nonempty_variable("XDG_CONFIG_HOME").value_or(home / ".config")) / "flowrun";
}

}  // namespace flowrun
