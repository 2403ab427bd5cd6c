#pragma once

#include <string>
#include <string_view>

// What a symbol's mangled name says about it.

namespace flowrun {

/// Whether it is in flowrun's namespace, and is no `Codec`, which users write too.
bool is_flowruns_symbol(std::string_view symbol);

/// Libraries' headers define caches and registries, which tie no step to the code that fills them.
bool is_librarys_variable(std::string_view symbol);

/// Whether a call to it before the steps start can change what any of them gives.
bool sets_process_state(std::string_view symbol);

}  // namespace flowrun
