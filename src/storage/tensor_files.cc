#include "storage/tensor_files.h"

#include <istream>

#include "storage/safetensors.h"
#include "support/checksum.h"
#include "support/file_system.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kTensorFileExtension = ".safetensors";
constexpr size_t kChecksumDigits = 16;

bool IsTensorFileName(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef") == kChecksumDigits &&
         name.substr(kChecksumDigits).starts_with(kTensorFileExtension);
}

}  // namespace

std::string WriteTensorFile(const fs::path& directory, std::string_view subdirectory,
                            const Snapshot& content, Sync sync) {
  const auto produce_bytes = [&](const WriteCallback& write) { EncodeSafetensors(content, write); };
  std::string file = fmt::format("{}/{}{}", subdirectory,
                                 Checksum().AddChunks(produce_bytes).ToHex(), kTensorFileExtension);
  CreateDirectories(directory / subdirectory);
  WriteAtomically(directory / file, produce_bytes, sync);
  return file;
}

Snapshot ReadTensorFile(const fs::path& directory, const std::string& file, Defer defer) {
  const fs::path path(file);
  const std::string name = path.filename().string();
  if (std::distance(path.begin(), path.end()) != 2 || path.is_absolute() || file.starts_with('.') ||
      IsUri(path) || !IsTensorFileName(name)) {
    ThrowInputError("{} is not a tensor file's path; expected <subdirectory>/<checksum>{}",
                    Quote(file), kTensorFileExtension);
  }
  if (!PathExists(directory / file)) ThrowInputError("{} is missing", MakePrintable(file));
  const std::shared_ptr stream = OpenSeekableStream(directory / file);
  size_t size = 0;
  const auto produce_bytes = [&](const WriteCallback& write) {
    for (std::string chunk(size_t{256} << 10, '\0'); *stream; size += stream->gcount())
      write({chunk.data(),
             static_cast<size_t>(stream->read(chunk.data(), std::ssize(chunk)).gcount())});
  };
  if (!name.starts_with(Checksum().AddChunks(produce_bytes).ToHex()))
    ThrowInputError("{} {}", MakePrintable(file),
                    stream->eof() ? "fails its checksum" : "cannot be read");
  stream->clear();
  const auto read = [stream, file](size_t offset, std::span<char> out) {
    if (!stream->seekg(static_cast<std::streamoff>(offset)).read(out.data(), std::ssize(out)))
      ThrowInputError("{} cannot be read", MakePrintable(file));
  };
  return DecodeSafetensors(size, read, defer);
}

std::set<std::string> ListTensorFiles(const fs::path& directory, std::string_view subdirectory) {
  std::set<std::string> files;
  for (const auto& file : ListDirectoryEntries(directory / subdirectory)) {
    const std::string name = file.path.filename().string();
    if (IsTensorFileName(name)) files.insert(fmt::format("{}/{}", subdirectory, name));
  }
  return files;
}

void RemoveTensorFiles(const fs::path& directory, std::string_view subdirectory,
                       const std::set<std::string>& referenced_files) {
  for (const std::string& file : ListTensorFiles(directory, subdirectory)) {
    if (!referenced_files.contains(file)) TryRemoveFile(directory / file);
  }
}

}  // namespace adagrow
