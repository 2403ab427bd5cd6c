#include "backends/backend.hpp"

#include <fmt/format.h>

#include <flowrun/support/text.hpp>
#include <flowrun/support/user.hpp>

#include "backends/hosts/ssh_connection.hpp"
#include "execution/resources.hpp"
#include "registered_backends.hpp"

namespace flowrun {

std::unique_ptr<Backend> make_backend(const std::string& type) {
  std::vector<std::string> types;
  for (const auto& [name, make] : registered_backends) {
    if (types.emplace_back(name) != type) continue;
    std::unique_ptr<Backend> backend = make();
    backend->type = type;
    return backend;
  }
  throw UsageError(fmt::format("there is no type '{}'{}", type, suggest(type, types)));
}

std::unique_ptr<hosts::JobRunner> Backend::make_runner(const std::string& /*options*/) const {
  return std::make_unique<hosts::JobRunner>();
}

void Backend::examine(const StoreFolder& store, const Examiner& examiner) const {
  for (const std::string& host : hosts) {
    examiner(host.empty() ? name : fmt::format("{} ({})", name, host), [&] {
      const auto pool = make_pool(store);
      const auto there = pool->host(host);
      const auto connection =
          there->connect({}, [](const std::string& text) { tell(text + "\n"); });
      connection->call(hosts::Examine{});
      return describe(connection->facts());
    });
  }
}

std::string Backend::describe(const hosts::HostFacts& facts) const {
  return describe_machine(facts.capacity, facts.gpus);
}

Backend::SshRoute Backend::route_to(const StoreFolder& /*store*/, const std::string& host,
                                    const std::string& /*machine*/) const {
  return {hosts::ssh_command(*this), host};
}

}  // namespace flowrun
