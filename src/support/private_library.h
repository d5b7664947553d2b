// Loads a second instance of a shared library, whose global variables are separate from the
// first's.
#pragma once

#include <filesystem>

namespace adagrow {

/// Loads an in-memory copy of the 64-bit ELF library `path`, and returns its handle for `dlsym`.
/// No other code can bind to the copy. It shares the dependencies of the original, which must be
/// loaded already, and is never unloaded. Throws std::system_error or std::runtime_error on
/// failure.
[[nodiscard]] void* LoadPrivateLibraryCopy(const std::filesystem::path& path);

}  // namespace adagrow
