#include <flowrun/artifacts/kept_copies.hpp>
#include <flowrun/support/stamps.hpp>

namespace flowrun {
namespace {

/// A copy's folder holds these two.
constexpr std::string_view copy_content = "content";
constexpr std::string_view copy_stamp = "stamp";

struct Survey {
  /// Changes with anything in the folder. Empty if a change might not show.
  std::string stamp{};
  /// In bytes, with each file counted as 64 KiB more, for the time that it takes to make one.
  std::uint64_t effort = 0;
};

Survey survey(const fs::path& folder, Stamper& stamper) {
  const std::uint64_t top = stamper.stamp(folder);
  if (top == Stamper::no_stamp) return {};
  Hasher all;
  all.field(top);
  std::uint64_t effort = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_symlink()) continue;  // To change a link is to change its folder.
    all.field(stamper.stamp(entry));
    effort += (64U << 10) + (entry.is_regular_file() ? entry.file_size() : 0);
  }
  return {all.finish().hex(), effort};
}

bool is_untouched(const fs::path& copy) try {
  Stamper stamper;
  return fs::exists(copy) &&
         survey(copy / copy_content, stamper).stamp == read_file(copy / copy_stamp);
} catch (const std::runtime_error&) {  // The last task has left something unreadable.
  return false;
}

}  // namespace

fs::path private_copy(const ArtifactStore& store, const Artifact& artifact,
                      FunctionRef<void(const fs::path&)> copy_into) {
  Hasher name;
  name.field(artifact.digest().bytes());
  // A copy has the values of the task's secrets in place of their placeholders.
  for (const auto& [secret, value] : store.secrets().values) name.field(secret);
  const fs::path kept = store.scratch() / kept_copies / name.finish().hex();

  fs::path copy = store.scratch() / inherited_copies / kept.filename();
  if (!is_untouched(copy)) {
    std::error_code ignored;
    fs::remove_all(copy, ignored);
    copy = store.new_folder();
    fs::create_directory(copy / copy_content);
    copy_into(copy / copy_content);
    Stamper stamper;
    const Survey made = survey(copy / copy_content, stamper);
    if (made.effort < (16U << 20)) return copy / copy_content;
    PendingFile stamp(copy);
    stamp.write(made.stamp);
    stamp.publish(copy / copy_stamp);
    stamper.await_next_tick();
  }
  fs::create_directories(kept.parent_path());
  std::error_code has_a_copy;
  fs::rename(copy, kept, has_a_copy);
  return (has_a_copy ? copy : kept) / copy_content;
}

}  // namespace flowrun
