#include "support/private_library.h"

#include <dlfcn.h>
#include <elf.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <stdexcept>
#include <system_error>

#include "support/files.h"

namespace adagrow {
namespace {

template <class Record>
Record ReadElfRecord(const std::string& image, size_t offset) {
  if (offset + sizeof(Record) > image.size()) throw std::runtime_error("truncated ELF library");
  Record record{};
  std::memcpy(&record, &image[offset], sizeof record);
  return record;
}

/// Replaces the library's DT_SONAME entry by DT_SYMBOLIC. Without a soname it satisfies no other
/// library's dependency. With DT_SYMBOLIC it binds to its own definitions even if the original is
/// in the global scope. RTLD_DEEPBIND would do that too, but bypasses sanitizers and custom
/// allocators.
void MakeLibrarySymbolic(std::string& image) {
  const auto header = ReadElfRecord<Elf64_Ehdr>(image, 0);
  for (size_t i = 0; i < header.e_phnum; ++i) {
    const auto segment =
        ReadElfRecord<Elf64_Phdr>(image, header.e_phoff + (i * header.e_phentsize));
    if (segment.p_type != PT_DYNAMIC) continue;
    for (size_t offset = segment.p_offset; offset < segment.p_offset + segment.p_filesz;
         offset += sizeof(Elf64_Dyn)) {
      constexpr Elf64_Dyn kSymbolicEntry{.d_tag = DT_SYMBOLIC};
      if (ReadElfRecord<Elf64_Dyn>(image, offset).d_tag == DT_SONAME)
        std::memcpy(&image[offset], &kSymbolicEntry, sizeof kSymbolicEntry);
    }
  }
}

}  // namespace

void* LoadPrivateLibraryCopy(const std::filesystem::path& path) {
  std::string image = ReadFile(path);
  MakeLibrarySymbolic(image);
  // The descriptor stays open: the loader identifies libraries by path, so its number must be
  // unique.
  const int descriptor = memfd_create(path.filename().c_str(), MFD_CLOEXEC);
  for (std::string_view rest = image; !rest.empty();) {
    const ssize_t byte_count = descriptor < 0 ? -1 : write(descriptor, rest.data(), rest.size());
    if (byte_count < 0) {
      const int error = errno;
      if (descriptor >= 0) close(descriptor);
      throw std::system_error(error, std::generic_category(),
                              "cannot make an in-memory copy of " + path.string());
    }
    rest.remove_prefix(static_cast<size_t>(byte_count));
  }
  void* const handle =
      dlopen(fmt::format("/proc/self/fd/{}", descriptor).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle != nullptr) return handle;
  close(descriptor);
  throw std::runtime_error(fmt::format("cannot load an in-memory copy of {}: {}", path.string(),
                                       dlerror()));  // NOLINT(concurrency-mt-unsafe)
}

}  // namespace adagrow
