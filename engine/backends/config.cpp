#include "backends/config.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include <fmt/format.h>

#include <flowrun/support/user.hpp>

#include "model/options.hpp"
#include "store/section.hpp"

namespace flowrun {
namespace {

double toml_dollars(const toml::node& node) {
  const double dollars = node.is_number() ? node.value_or(-1.0) : -1;
  if (dollars < 0 || !std::isfinite(dollars))
    throw UsageError("expected dollars an hour, such as 1.25");
  return dollars;
}

std::vector<cloud::MachineType> read_prices(Section section, const fs::path& file) {
  std::vector<cloud::MachineType> types;
  section.read_each([&](const std::string& name, const toml::node& node) {
    cloud::MachineType& type = types.emplace_back(name);
    if (!node.is_table()) {
      type.hourly = toml_dollars(node);
      return;
    }
    Section keys(node, file);
    keys.read("hourly", type.hourly, toml_dollars);
    keys.read("spot", type.spot_hourly, toml_dollars);
    keys.read("cpus", type.cpus, toml_count);
    keys.read("memory", type.memory, toml_size);
    keys.read("gpus", type.gpus, toml_count);
    keys.read("gpu_memory", type.gpu_memory, toml_size);
    keys.require(type.hourly || type.spot_hourly,
                 R"(expected a price, with the type's name in quotes: "g5.xlarge" = 1.25)");
    keys.refuse_other_keys();
    keys.require((type.cpus > 0) == (type.memory > 0) && (type.cpus > 0 || type.gpus == 0),
                 "a type's size needs both cpus and memory");
  });
  return types;
}

std::shared_ptr<Backend> make_executor(const std::string& name, const std::string& type,
                                       const cloud::CloudSettings& defaults) {
  std::shared_ptr<Backend> executor = make_backend(type);
  executor->name = name;
  if (cloud::CloudSettings* cloud = executor->cloud_settings()) *cloud = defaults;
  return executor;
}

std::shared_ptr<Backend> read_executor(const std::string& name, Section section,
                                       const cloud::CloudSettings& defaults) {
  section.require(is_valid_name(name) && name != "local",
                  fmt::format("'{}' cannot be the name of an executor", name));
  section.require(section.find("type"), R"(an executor needs a type, such as type = "ssh")");
  std::shared_ptr<Backend> executor;
  section.read("type", executor, [&](const toml::node& node) {
    return make_executor(name, toml_text(node), defaults);
  });
  section.read("folder", executor->folder, toml_text);
  section.read("setup", executor->setup, toml_text);
  section.read("allow_cpu", executor->allow_cpu, toml_bool);
  section.read("max_tasks", executor->max_tasks, toml_count);
  section.read("patience", executor->patience, toml_duration);
  executor->read(section);
  if (executor->folder.starts_with("~/")) executor->folder.erase(0, 2);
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

Hook read_hook(Section section) {
  Hook hook;
  section.read("on", hook.on, [](const toml::node& node) {
    const std::vector<std::string> known{"succeeded", "failed", "crashed",
                                         "cancelled", "missed", "skipped"};
    auto statuses = node.is_string() ? std::vector{toml_text(node)} : toml_texts(node);
    for (const std::string& status : statuses) {
      if (std::ranges::count(known, status) == 0)
        throw UsageError(fmt::format("there is no status '{}'{}", status, suggest(status, known)));
    }
    if (statuses.empty()) throw UsageError("name a status, or leave the key out for all");
    return statuses;
  });
  section.read("flow", hook.flow, toml_text);
  section.read("command", hook.command, toml_text);
  section.read("webhook", hook.webhook, [](const toml::node& node) {
    std::string address = toml_text(node);
    if (address.starts_with("https://") || address.starts_with("http://") ||
        address.starts_with('$'))
      return address;
    throw UsageError("expected an address that starts with https:// or http://, or $VARIABLE");
  });
  section.refuse_other_keys();
  section.require(hook.command.empty() != hook.webhook.empty(),
                  "a hook needs either a command or a webhook");
  if (hook.webhook.starts_with('$')) {
    hook.variable = std::exchange(hook.webhook, "");
    std::erase_if(hook.variable, [](char c) { return c == '$' || c == '{' || c == '}'; });
  }
  return hook;
}

std::vector<Hook> read_hooks(Section& top, const fs::path& file) {
  std::vector<Hook> hooks;
  const toml::node* listed = top.find("hooks");
  if (!listed) return hooks;
  if (!listed->is_array()) top.refuse(*listed, "write each hook as [[hooks]]");
  for (const toml::node& node : *listed->as_array()) hooks.push_back(read_hook({node, file}));
  return hooks;
}

bool route_fits(const Route& route, const std::string& flow, const Plan::Node& step) {
  const StepOptions& options = step.options;
  return ::fnmatch(route.flow.c_str(), flow.c_str(), 0) == 0 &&
         ::fnmatch(route.step.c_str(), step.name.c_str(), 0) == 0 &&
         route.gpu.value_or(options.gpus > 0) == (options.gpus > 0) &&
         std::max(options.cpus, 1) >= route.cpus && options.memory >= route.memory;
}

}  // namespace

bool Hook::is_for(const std::string& flow_name) const {
  return ::fnmatch(flow.c_str(), flow_name.c_str(), 0) == 0;
}

Config Config::load(const SettingsFile& source) {
  const fs::path& file = source.path;
  Config config{.file = file};
  config.store = source.parse([&](Section& top, const StoreSettings& store) {
    cloud::CloudSettings defaults{.bucket = store};
    if (!store.blobs.starts_with("s3://")) defaults.bucket.blobs.clear();
    if (const toml::node* prices = top.find("prices"))
      config.prices = defaults.prices = read_prices({*prices, file}, file);
    (config.executors["aws"] = make_executor("aws", "ec2", defaults))->is_built_in = true;

    if (const toml::node* executors = top.find("executors")) {
      if (!executors->is_table()) top.refuse(*executors, "write each executor as [executors.NAME]");
      for (const auto& [key, node] : *executors->as_table()) {
        const std::string name(key.str());
        config.executors[name] = read_executor(name, {node, file}, defaults);
      }
    }
    if (const toml::node* routes = top.find("routes")) {
      if (!routes->is_array()) top.refuse(*routes, "write each route as [[routes]]");
      for (const toml::node& node : *routes->as_array())
        config.routes.push_back(read_route({node, file}, config));
    }
    config.hooks = read_hooks(top, file);
    std::string& here = config.here;
    top.read("here", here,
             [&](const toml::node& node) { return config.host_of_store(toml_text(node)).name; });
    if (here.empty()) return;
    config.executors.at(here)->hosts.at(0).clear();
    config.routes.push_back({.executor = here});
  });
  return config;
}

void Config::check_executor(const std::string& name) const {
  if (name == "local" || executors.contains(name)) return;
  std::vector<std::string> names{"local"};
  std::ranges::copy(std::views::keys(executors), std::back_inserter(names));
  throw UsageError(
      fmt::format("there is no executor '{}'{}", name,
                  file.empty() ? "; name it in a flowrun.toml" : suggest(name, names)));
}

const Backend& Config::host_of_store(const std::string& name) const {
  check_executor(name);
  const auto found = executors.find(name);
  if (found == executors.end() || found->second->cloud_settings())
    throw UsageError(fmt::format(
        "{} has no host that could keep a store; name an executor of type ssh or slurm", name));
  return *found->second;
}

void Config::apply(const CloudOptions& options) const {
  for (const auto& executor : std::views::values(executors)) {
    if (!executor->cloud_settings()) continue;
    cloud::CloudSettings& cloud = *executor->cloud_settings();
    const CloudOptions chosen =
        options.over({cloud.vm_type, cloud.region, cloud.image, cloud.spot});
    cloud.vm_type = chosen.vm_type;
    cloud.region = chosen.region;
    cloud.image = chosen.image;
    cloud.spot = *chosen.spot;
  }
}

void route_steps(Plan& plan, const Config& config) {
  std::set<std::string> missing_types;
  for (Plan::Node& step : plan.nodes) {
    if (!step.is_step()) continue;
    std::string& executor = step.options.executor;
    if (constexpr std::string_view by_type = "type:"; executor.starts_with(by_type)) {
      const std::string type = std::exchange(executor, "").substr(by_type.size());
      for (const auto& [name, each] : config.executors) {
        if (each->type == type && executor.empty()) executor = name;
      }
      if (executor.empty() && missing_types.insert(type).second) {
        tell(
            fmt::format("flowrun: no executor has the type {0}, so steps with @{0} go where their "
                        "resources send them\n",
                        type));
      }
    }
    const auto route = std::ranges::find_if(
        config.routes, [&](const Route& each) { return route_fits(each, plan.flow, step); });
    if (executor.empty() && route != config.routes.end()) executor = route->executor;
    if (executor == "local") executor.clear();
    if (!executor.empty()) config.check_executor(executor);
  }
}

}  // namespace flowrun
