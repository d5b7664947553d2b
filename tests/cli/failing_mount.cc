// An LD_PRELOAD library that makes system calls fail as they do on some mounts. The environment
// variable FAILING_CALLS lists them: chmod, fsync_directory, flock, fcntl_lock or close.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <cstring>

namespace {

bool ShouldFail(const char* call) {
  const char* calls = std::getenv("FAILING_CALLS");
  return calls != nullptr && std::strstr(calls, call) != nullptr;
}

bool HasFileType(int descriptor, mode_t type) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

int FailWith(int error) {
  errno = error;
  return -1;
}

}  // namespace

extern "C" {

int fchmod(int descriptor, mode_t mode) {
  return ShouldFail("chmod") ? FailWith(EPERM) : syscall(SYS_fchmod, descriptor, mode);
}

int fchmodat(int directory, const char* path, mode_t mode, int /*flags*/) {
  return ShouldFail("chmod") ? FailWith(EPERM) : syscall(SYS_fchmodat, directory, path, mode);
}

int fsync(int descriptor) {
  if (ShouldFail("fsync_directory") && HasFileType(descriptor, S_IFDIR)) return FailWith(EINVAL);
  return syscall(SYS_fsync, descriptor);
}

int flock(int descriptor, int operation) {
  return ShouldFail("flock") ? FailWith(ENOSYS) : syscall(SYS_flock, descriptor, operation);
}

int fcntl(int descriptor, int command, ...) {
  if (ShouldFail("fcntl_lock") && command == F_OFD_SETLK) return FailWith(ENOSYS);
  va_list arguments;
  va_start(arguments, command);
  void* const argument = va_arg(arguments, void*);
  va_end(arguments);
  return syscall(SYS_fcntl, descriptor, command, argument);
}

int close(int descriptor) {
  const bool is_failing = ShouldFail("close") && HasFileType(descriptor, S_IFREG) &&
                          (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_WRONLY;
  const int result = syscall(SYS_close, descriptor);
  return is_failing ? FailWith(EDQUOT) : result;
}

}  // extern "C"
