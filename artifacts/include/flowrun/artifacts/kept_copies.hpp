#pragma once

#include <flowrun/artifacts/store.hpp>

// Internal to flowrun: any release may change what is here.

// A step that asks for an input's path gets a copy of its own. A large copy is handed on to the
// next task of the same worker, which uses it if it needs the same input and finds it untouched.

namespace flowrun {

/// The folders, in an attempt's scratch, with the copies that it leaves and that it was left.
inline constexpr std::string_view kept_copies = "copies";
inline constexpr std::string_view inherited_copies = "earlier-copies";

/// A folder in the store's scratch as `copy_into` leaves it. That is called only if need be.
fs::path private_copy(const ArtifactStore& store, const Artifact& artifact,
                      FunctionRef<void(const fs::path&)> copy_into);

}  // namespace flowrun
