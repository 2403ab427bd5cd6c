#pragma once

// Internal to flowrun: any release may change what is here.

#include <cereal/cereal.hpp>

/// Inside a struct, makes it serialisable with these members, each under its own name.
#define FLOWRUN_FIELDS(...) \
  void serialize(auto& archive) { archive(FLOWRUN_RESCAN(FLOWRUN_NAMED(__VA_ARGS__))); }

// A macro cannot call itself, so each rescan names one more field. There are enough for 40.
#define FLOWRUN_NAMED(first, ...) \
  CEREAL_NVP(first) __VA_OPT__(, FLOWRUN_NAMED_LATER FLOWRUN_PARENTHESES(__VA_ARGS__))
#define FLOWRUN_NAMED_LATER() FLOWRUN_NAMED
#define FLOWRUN_PARENTHESES ()
#define FLOWRUN_RESCAN(...) FLOWRUN_RESCAN_13(FLOWRUN_RESCAN_13(FLOWRUN_RESCAN_13(__VA_ARGS__)))
#define FLOWRUN_RESCAN_13(...) FLOWRUN_RESCAN_4(FLOWRUN_RESCAN_4(FLOWRUN_RESCAN_4(__VA_ARGS__)))
#define FLOWRUN_RESCAN_4(...) FLOWRUN_RESCAN_1(FLOWRUN_RESCAN_1(FLOWRUN_RESCAN_1(__VA_ARGS__)))
#define FLOWRUN_RESCAN_1(...) __VA_ARGS__
