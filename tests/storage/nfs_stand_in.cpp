// Preloaded into a program, it makes every file system say that it is NFS.

#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved names
extern "C" int statfs(const char* path, struct statfs* facts) noexcept {
  if (::syscall(SYS_statfs, path, facts) != 0) return -1;
  facts->f_type = NFS_SUPER_MAGIC;
  return 0;
}
