#include "runtime/compiling/compiler.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <future>

#include <flowrun/support/error.hpp>
#include <flowrun/support/linux.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/user.hpp>

#include "runtime/compiling/precompiled.hpp"
#include "runtime/compiling/source_file.hpp"

namespace flowrun {
namespace {

/// With libtorch, each takes up to 2 GiB of memory.
constexpr int most_compilers = 4;

/// CMake writes these files, with a word on each line.
Words recipe(const Build& build, std::string_view name) {
  constexpr std::string_view prefix = "{prefix}";
  Words words = split(read_file(build.share() / name), '\n');
  std::erase(words, "");
  for (std::string& word : words) {
    if (const std::size_t at = word.find(prefix); at != std::string::npos)
      word.replace(at, prefix.size(), build.prefix().native());
  }
  return words;
}

class FlowCompiler {
 public:
  FlowCompiler(const fs::path& source, const Build& build)
      : build_(&build),
        notes_(read_build_notes(source)),
        home_(source.parent_path()),
        cache_(user_cache_folder() / "flows" / cache_name({source, build.share()})),
        compile_(recipe(build, "compiler") + recipe(build, "compile") + notes_.options) {}

  FlowSource build() const {
    fs::create_directories(cache_);
    const Descriptor lock = lock_file(cache_ / "lock");
    compile_objects();

    Words objects;
    Words headers;
    for (const fs::path& source : notes_.sources) {
      const Product object = object_of(source);
      objects.push_back(object.file());
      headers = headers + object.inputs();
    }
    const fs::path& flow = notes_.sources.front();
    const Product executable =
        Product::linked(cache_ / (flow.stem().native() + ".flow"), home_,
                        recipe(*build_, "compiler") + notes_.options + objects + notes_.libraries +
                            libraries_for(headers));
    if (!executable.is_current() && !executable.make()) fail(flow);
    return {.reference = flow, .executable = executable.file(), .sources = own_among(headers)};
  }

 private:
  [[noreturn]] static void fail(const fs::path& source) {
    throw UsageError(source.native() + " does not build; the reason is above");
  }

  Product object_of(const fs::path& source) const {
    return Product::compiled(cache_ / (cache_name({source}) + ".o"), home_,
                             compile_ + Words{"-fpch-deps", "-c", source});
  }

  void compile_objects() const {
    std::atomic<std::size_t> taken = 0;
    const auto work = [&] {
      for (std::size_t next = taken++; next < notes_.sources.size(); next = taken++) {
        const fs::path& source = notes_.sources[next];
        const Product object = object_of(source);
        if (object.is_current()) continue;
        tell("flowrun: compiling " + source.filename().native() + "\n");
        // Flows in all folders share precompiled headers, unless an option may hold a relative
        // path.
        const fs::path folder = notes_.options.empty() ? "/" : home_;
        if (!object.make(precompile(opening_includes(source), compile_, folder))) fail(source);
      }
    };
    std::vector<std::future<void>> workers(
        static_cast<std::size_t>(std::min(allowed_cores(), most_compilers)));
    for (auto& worker : workers) worker = std::async(std::launch::async, work);
    for (auto& worker : workers) worker.get();
  }

  /// The text of the files that are the user's, and not the system's, the compiler's or flowrun's.
  std::map<std::string, std::string> own_among(const Words& inputs) const {
    Words others{"/usr", user_cache_folder(), fs::path(compile_[0]).parent_path().parent_path()};
    for (const std::string& word : compile_) {
      if (word.starts_with("-isystem"))
        others.push_back(home_ / word.substr(std::strlen("-isystem")));
    }
    for (std::string& folder : others) folder = (fs::path(folder) / "").lexically_normal();
    std::map<std::string, std::string> texts;
    for (const std::string& input : inputs) {
      const std::string file = (home_ / input).lexically_normal();
      const auto holds_it = [&](const std::string& folder) { return file.starts_with(folder); };
      if (std::ranges::count(notes_.sources, fs::path(file)) == 0 &&
          std::ranges::any_of(others, holds_it))
        continue;
      if (auto text = try_read_file(file)) texts[file] = *std::move(text);
    }
    return texts;
  }

  /// The libraries that a flow with these headers needs, brought up to date.
  Words libraries_for(const Words& headers) const {
    const auto is_for_training = [](const std::string& header) {
      return std::ranges::any_of(
          std::array{"/c10/core/", "/flowrun/steps.hpp", "/include/flowrun/steps/",
                     "/include/flowrun/data/"},
          [&](const char* part) { return header.find(part) != std::string::npos; });
    };
    if (std::ranges::none_of(headers, is_for_training)) return recipe(*build_, "link");
    if (!fs::exists(build_->share() / "link-torch"))
      throw UsageError("this flowrun was built without libtorch; build it with -DFLOWRUN_TORCH=ON");
    build_->make("flowrun_steps");
    return recipe(*build_, "link-torch") + recipe(*build_, "link");
  }

  const Build* build_;
  BuildNotes notes_;
  fs::path home_;
  fs::path cache_;
  Words compile_;
};

}  // namespace

FlowSource compile_flow(const fs::path& source, const Build& build) {
  if (!fs::exists(build.share() / "compiler")) {
    throw UsageError(
        "this flowrun has no compiler; for a C++ flow, use a checkout or an installation from one");
  }
  return FlowCompiler(source, build).build();
}

}  // namespace flowrun
