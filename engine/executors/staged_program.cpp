#include "executors/staged_program.hpp"

#include <fcntl.h>
#include <sys/stat.h>

namespace flowrun {

StagedProgram::StagedProgram(fs::path copy, const fs::path& original, const fs::path& scratch)
    : path_(std::move(copy)) {
  std::error_code absent;
  if (fs::equivalent(path_, original, absent)) return;
  const fs::path libraries =
      fs::weakly_canonical(original, absent).parent_path().parent_path() / "lib";
  if (absent || !fs::is_directory(libraries, absent) || !fs::exists(path_)) return;

  const fs::path& folder = folder_.emplace(scratch).path();
  fs::create_directory_symlink(libraries, folder / "lib");
  fs::create_directory(folder / "bin");
  const fs::path staged = folder / "bin" / path_.filename();
  std::error_code unsupported;
  fs::create_hard_link(path_, staged, unsupported);
  if (unsupported) fs::copy_file(path_, staged);
  path_ = staged;
}

void StagedProgram::renew() const {
  if (folder_) ::utimensat(AT_FDCWD, folder_->path().c_str(), nullptr, 0);
}

}  // namespace flowrun
