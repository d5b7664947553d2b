#include "tests/fuzz/targets.h"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

namespace adagrow::fuzz {

namespace fs = std::filesystem;

void AssertTrue(bool condition, std::string_view description) {
  if (!condition) throw std::logic_error(fmt::format("check failed: {}", description));
}

const fs::path& GetScratchDirectory() {
  static const struct TemporaryDirectory {
    TemporaryDirectory() { fs::create_directories(path); }
    ~TemporaryDirectory() {
      std::error_code ignored;
      fs::remove_all(path, ignored);
    }
    fs::path path = fs::temp_directory_path() / fmt::format("adagrow-fuzz-{}", getpid());
  } kDirectory;
  return kDirectory.path;
}

fs::path WriteScratchFile(const fs::path& name, std::string_view bytes) {
  fs::path file = GetScratchDirectory() / name;
  fs::remove(file);  // Some file systems flush a file to disk when it is truncated.
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

fs::path GetSeedDirectory(const Target& target) {
  return fs::path(ADAGROW_TESTS) / "fuzz" / "seeds" / target.name;
}

fs::path GetStoredModelsDirectory() {
  return fs::path(ADAGROW_TESTS) / "stored" / "format_1";  // Migrated when parsed.
}

}  // namespace adagrow::fuzz
