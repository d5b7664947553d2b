// Default sanitizer options, linked into every program of a sanitized build because tests start
// programs with an empty environment. Reports are written to files, so that they are not lost if
// no test checks the exit status of the process.

// NOLINTBEGIN: the sanitizer runtimes look up these functions by name.
extern "C" {
#pragma GCC visibility push(default)

const char* __asan_default_options() {
  // Protobuf is not instrumented, so it does not annotate the bounds of the containers it fills.
  return ADAGROW_REPORTING ":allocator_may_return_null=1:detect_container_overflow=0";
}
// Gloo leaks the results of its address lookups.
const char* __lsan_default_suppressions() { return "leak:libgloo.so"; }
const char* __lsan_default_options() { return "print_suppressions=0"; }
const char* __ubsan_default_options() { return ADAGROW_REPORTING ":print_stacktrace=1"; }
const char* __tsan_default_options() {
  // The synchronization inside uninstrumented libraries is invisible to ThreadSanitizer.
  return ADAGROW_REPORTING ":ignore_noninstrumented_modules=1:atexit_sleep_ms=0";
}

#pragma GCC visibility pop
}
// NOLINTEND
