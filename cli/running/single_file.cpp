#include "running/single_file.hpp"

#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

#include <flowrun/support/digest.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>

#include "console.hpp"

namespace flowrun::cli {
namespace {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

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

void run_compiler(const Build& build, const Words& arguments, const fs::path& source) {
  Command command{.arguments = recipe(build, "compiler") + arguments,
                  .descriptors = {{STDOUT_FILENO, STDERR_FILENO}}};
  if (!Process(command).wait().ok())
    throw UsageError(source.native() + " does not build; the reason is above");
}

/// The libraries that a flow with these headers needs, brought up to date.
Words libraries_for(const Build& build, const Words& headers) {
  const auto is_for_training = [](const std::string& header) {
    return std::ranges::any_of(
        Words{"/c10/core/", "/flowrun/steps.hpp", "/include/flowrun/steps/",
              "/include/flowrun/data/"},
        [&](const std::string& part) { return header.find(part) != std::string::npos; });
  };
  if (std::ranges::none_of(headers, is_for_training)) return recipe(build, "link");
  if (!fs::exists(build.share() / "link-torch"))
    throw UsageError("this flowrun was built without libtorch; build it with -DFLOWRUN_TORCH=ON");
  build.make("flowrun_steps");
  return recipe(build, "link-torch") + recipe(build, "link");
}

std::string fingerprint(const Build& build, const Words& headers, const Words& libraries) {
  Hasher hasher;
  for (const std::string& word : recipe(build, "compile") + libraries) {
    hasher.field(word.ends_with(".a") ? read_file(word) : word);
  }
  for (const std::string& header : headers)
    hasher.field(header).field(try_read_file(header).value_or(""));
  return hasher.finish().hex();
}

}  // namespace

std::vector<std::string> parse_dependencies(std::string_view rule) {
  Words files(1);
  for (std::size_t i = std::min(rule.find(": "), rule.size()) + 1; i < rule.size(); ++i) {
    const std::string_view pair = rule.substr(i, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      files.back() += rule[++i];
    } else if (rule[i] == ' ' || rule[i] == '\n' || pair == "\\\n") {
      files.emplace_back();
    } else {
      files.back() += rule[i];
    }
  }
  std::erase(files, "");
  return files;
}

fs::path compile_flow(const fs::path& source, const Build& build) {
  const Digest identity = Hasher().field(source.native()).field(build.share().native()).finish();
  const fs::path folder = user_cache_folder() / "flows" / identity.hex().substr(0, 16);
  fs::create_directories(folder);
  const Descriptor lock = lock_file(folder / "lock");
  const fs::path object = folder / "flow.o";
  const fs::path rule = folder / "flow.d";
  const fs::path stamp = folder / "fingerprint";
  fs::path executable = folder / (source.stem().native() + ".flow");

  if (const auto built = try_read_file(stamp); built && fs::exists(executable)) {
    const Words headers = parse_dependencies(read_file(rule));
    if (*built == fingerprint(build, headers, libraries_for(build, headers))) return executable;
  }

  tell(fmt::format("flowrun: compiling {}\n", source.filename().native()));
  fs::remove(stamp);
  const auto started = fs::file_time_type::clock::now();
  run_compiler(build,
               recipe(build, "compile") +
                   Words{"-MD", "-MT", "flow", "-MF", rule, "-c", source, "-o", object},
               source);
  const Words headers = parse_dependencies(read_file(rule));
  const Words libraries = libraries_for(build, headers);
  run_compiler(build, Words{object, "-o", folder / "linked"} + libraries, source);
  fs::rename(folder / "linked", executable);
  fs::remove(object);

  const auto edited_meanwhile = [&](const std::string& file) {
    return fs::last_write_time(file) > started;
  };
  if (std::ranges::none_of(headers, edited_meanwhile))
    write_file(stamp, fingerprint(build, headers, libraries));
  return executable;
}

}  // namespace flowrun::cli
