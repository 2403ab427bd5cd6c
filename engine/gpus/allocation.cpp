#include "gpus/allocation.hpp"

#include <algorithm>
#include <map>

namespace flowrun {
namespace {

using Shares = std::map<std::string, int>;

std::vector<std::string> pick(const Claim& claim, Shares& taken) {
  std::vector<std::string> free;
  std::ranges::copy_if(claim.candidates, std::back_inserter(free), [&](const std::string& device) {
    return taken[device] + claim.share <= Claim::whole;
  });
  std::ranges::stable_sort(free, {}, [&](const std::string& device) { return -taken[device]; });
  free.resize(free.size() < claim.count ? 0 : claim.count);
  return free;
}

}  // namespace

std::vector<std::string> allocate(std::span<const Claim> claims, std::size_t position) {
  Shares taken;
  for (const Claim& claim : claims) {
    for (const std::string& device : claim.granted) taken[device] += claim.share;
  }
  for (const Claim& earlier : claims.first(position)) {
    if (!earlier.granted.empty()) continue;
    const std::vector<std::string> due = pick(earlier, taken);
    for (const std::string& device : due) taken[device] += earlier.share;
    if (!due.empty()) continue;
    for (const std::string& device : earlier.candidates) taken[device] = Claim::whole;
  }
  return pick(claims[position], taken);
}

}  // namespace flowrun
