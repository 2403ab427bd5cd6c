#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/artifacts/values.hpp>
#include <flowrun/formats/export.hpp>

#include "commands/commands.hpp"
#include "console.hpp"
#include "inspecting/browser.hpp"

namespace flowrun::cli::commands {
namespace {

/// The default comes first.
std::vector<std::string> formats_of(const Envelope& envelope, bool to_file) {
  std::vector<std::string> formats = export_formats(envelope);
  if (formats.empty() && envelope.format != formats::value) return {"raw", "json"};
  formats.insert(to_file ? formats.end() : formats.begin(), "json");
  if (envelope.type == "string") formats.emplace_back("text");
  return formats;
}

std::string choose_format(const Envelope& envelope, const std::string& asked,
                          const fs::path& target) {
  const std::vector<std::string> formats = formats_of(envelope, !target.empty());
  if (std::ranges::count(formats, asked) > 0) return asked;
  if (!asked.empty()) {
    throw UsageError(fmt::format("an artifact of type {} has no format '{}'; it has {}",
                                 envelope.type, asked, list_briefly(formats, formats.size())));
  }
  const std::string extension = target.extension() == ".pth" ? ".pt" : target.extension().native();
  const auto implied = std::ranges::find_if(
      formats, [&](const std::string& format) { return "." + format == extension; });
  return implied == formats.end() || formats[0] == "raw" ? formats[0] : *implied;
}

void produce(ArtifactStore& store, const Artifact& artifact, const std::string& format,
             const ChunkHandler& out) {
  if (format == "json") {
    const Document json = as_json(store, artifact);
    out(json_text(json, json.is_object() ? 2 : -1) + "\n");
  } else if (format == "text") {
    out(to_text(store, artifact));
  } else if (format == "raw") {
    store.read(store.envelope(artifact), out);
  } else {
    export_as(store, artifact, format, out);
  }
}

/// Keeps bytes that only a program can read from the terminal, and says if a file's name misleads.
void check_target(const Envelope& envelope, const std::string& format, const fs::path& target) {
  if (!envelope.file_name.empty() || format == "text") return;
  const std::string written = format == "raw" ? envelope.format : format;
  if (target.empty() && written != "json" && written != formats::bytes &&
      ::isatty(STDOUT_FILENO) != 0) {
    throw UsageError(fmt::format("this is {}, in the format {}; write it to a file with -o",
                                 envelope.preview, written));
  }
  const std::set<fs::path> extensions{".csv",     ".json", ".npy",        ".npz",
                                      ".parquet", ".pt",   ".safetensors"};
  if (extensions.contains(target.extension()) && target.extension() != "." + written &&
      written != formats::bytes)
    tell(fmt::format("flowrun: {} gets the format {}, despite its name\n", target.native(),
                     written));
}

void require_empty_folder(const fs::path& target) {
  if (fs::exists(target) && !(fs::is_directory(target) && fs::is_empty(target))) {
    throw UsageError(fmt::format("{} is in the way; name a new or empty folder", target.native()));
  }
}

/// False unless the address is that of all the code kept with a run.
bool export_code(Browser& browser, const Address& address, const fs::path& target) {
  if (address.task != Address::code_task || !address.artifact.empty() || target.empty())
    return false;
  const std::map<std::string, Artifact> kept = browser.catalog().kept_code(browser.run(address).id);
  if (!kept.empty()) require_empty_folder(target);
  for (const auto& [name, file] : kept) {
    export_artifact(browser.artifacts(), file, path_inside(target, name));
  }
  return !kept.empty();
}

}  // namespace

int get(Arguments arguments) {
  CommandLine line("get ADDRESS [OPTION]...",
                   "Prints a plain value as JSON and a file as it is, or exports an artifact.");
  std::string text;
  std::string output;
  std::string asked;
  bool json = false;
  line.positional("ADDRESS", text,
                  "FLOW/RUN/TASK/ARTIFACT, FLOW/RUN/parameters/NAME, or FLOW/RUN/code[/FILE]");
  line.option("-o,--output", "PATH", into(output), "Where to write it (default: standard output)");
  line.option("--format", "FORMAT", into(asked),
              "json; text for a string; raw for a file; safetensors, pt or npy for tensors and "
              "models (default: by the type, and the extension of PATH)");
  line.flag("--json", json, "The same as --format json");
  line.parse(arguments);

  const Address address = Address::parse(text);
  Browser browser;
  if (export_code(browser, address, output)) return 0;
  ArtifactStore& store = browser.artifacts();
  const Artifact artifact = browser.artifact(address);
  if (asked == "handle") {  // For the Python package, which then reads the blobs itself.
    print(encode(std::pair(browser.store().blobs(), artifact)));
    return 0;
  }
  const Envelope envelope = store.envelope(artifact);
  if (json) asked = "json";
  if (envelope.type == Codec<Directory>::type() && asked.empty() && !output.empty()) {
    require_empty_folder(output);
    export_artifact(store, artifact, output);
    return 0;
  }

  fs::path target = output == "-" ? "" : output;
  const std::string format = choose_format(envelope, asked, target);
  if (fs::is_directory(target)) {
    target /= format == "raw" && !envelope.file_name.empty()
                  ? fs::path(envelope.file_name).filename()
                  : fs::path(address.artifact + "." + format).filename();
  }
  check_target(envelope, format, target);
  if (target.empty()) {
    produce(store, artifact, format, print);
  } else if (fs::exists(target) && (!fs::is_regular_file(target) || fs::is_symlink(target))) {
    // A device, a pipe or a link is written through, not replaced.
    const Descriptor device = open_file(target, O_WRONLY | O_TRUNC);
    produce(store, artifact, format,
            [&](std::string_view bytes) { write_all(device.get(), bytes, output); });
  } else {
    const fs::path folder = fs::absolute(target).parent_path();
    if (!fs::is_directory(folder)) throw UsageError("there is no folder " + folder.native());
    PendingFile file(folder, envelope.executable ? 0777 : 0666);
    produce(store, artifact, format, [&](std::string_view bytes) { file.write(bytes); });
    file.commit(target);
  }
  return 0;
}

}  // namespace flowrun::cli::commands
