#pragma once

#include <ATen/autocast_mode.h>

namespace flowrun::steps {

/// While this lives, the thread computes in bfloat16 where libtorch deems that safe. Unlike
/// float16, it has the range of float32, so the loss needs no scaling.
class Autocast {
 public:
  explicit Autocast(at::DeviceType device)
      : device_(device),
        was_enabled_(at::autocast::is_autocast_enabled(device)),
        was_caching_(at::autocast::is_autocast_cache_enabled()),
        previous_type_(at::autocast::get_autocast_dtype(device)) {
    // A cached copy of a weight would be stale after the next step, and missing from a CUDA graph.
    apply(true, false, at::kBFloat16);
  }
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast() { apply(was_enabled_, was_caching_, previous_type_); }

 private:
  void apply(bool enabled, bool caching, at::ScalarType type) const {
    at::autocast::set_autocast_enabled(device_, enabled);
    at::autocast::set_autocast_cache_enabled(caching);
    at::autocast::set_autocast_dtype(device_, type);
  }

  at::DeviceType device_;
  bool was_enabled_;
  bool was_caching_;
  at::ScalarType previous_type_;
};

}  // namespace flowrun::steps
