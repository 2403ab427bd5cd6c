#pragma once

#include <map>
#include <memory>
#include <string>

#include "catalog/store_folder.hpp"
#include "remote/pool.hpp"

namespace flowrun {

/// The pool of each remote executor, made when it is first asked for.
class Pools {
 public:
  /// Both must outlive it.
  Pools(const Config& config, const StoreFolder& store) : config_(&config), store_(&store) {}

  /// By the name of one of the configuration's executors.
  hosts::Pool& of(const std::string& executor);

 private:
  const Config* config_;
  const StoreFolder* store_;
  std::map<std::string, std::unique_ptr<hosts::Pool>> made_;
};

}  // namespace flowrun
