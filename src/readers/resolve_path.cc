#include "readers/resolve_path.h"

#include <arrow/buffer.h>
#include <arrow/filesystem/localfs.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/util/io_util.h>

#include "support/uri.h"

namespace adagrow {
namespace {

/// Reads a file sequentially. Arrow's own streams reject a file that cannot seek.
// NOLINTNEXTLINE(misc-multiple-inheritance): Arrow's base class uses multiple inheritance.
class SequentialFileStream final : public arrow::io::InputStream {
 public:
  explicit SequentialFileStream(arrow::internal::FileDescriptor file) : file_(std::move(file)) {}

  arrow::Result<int64_t> Read(int64_t byte_count, void* buffer) override {
    const auto bytes_read =
        arrow::internal::FileRead(file_.fd(), static_cast<uint8_t*>(buffer), byte_count);
    position_ += bytes_read.ok() ? *bytes_read : 0;
    return bytes_read;
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t byte_count) override {
    std::string bytes(static_cast<size_t>(byte_count), '\0');
    const arrow::Result<int64_t> bytes_read = Read(byte_count, bytes.data());
    if (!bytes_read.ok()) return bytes_read.status();
    bytes.resize(static_cast<size_t>(*bytes_read));
    return arrow::Buffer::FromString(std::move(bytes));
  }
  arrow::Status Close() override { return file_.Close(); }
  [[nodiscard]] bool closed() const override { return file_.closed(); }
  [[nodiscard]] arrow::Result<int64_t> Tell() const override { return position_; }

 private:
  arrow::internal::FileDescriptor file_;
  int64_t position_ = 0;
};

class LocalFileSystemWithPipes final : public arrow::fs::LocalFileSystem {
 public:
  // The system pool releases freed memory, whereas Arrow's default pool retains it.
  LocalFileSystemWithPipes() : LocalFileSystem(arrow::io::IOContext(arrow::system_memory_pool())) {}

  using LocalFileSystem::OpenInputStream;
  arrow::Result<std::shared_ptr<arrow::io::InputStream>> OpenInputStream(
      const std::string& path) override {
    const auto file_name = arrow::internal::PlatformFilename::FromString(path);
    if (!file_name.ok()) return file_name.status();
    auto file = arrow::internal::FileOpenReadable(*file_name);
    if (!file.ok()) return file.status();
    return std::make_shared<SequentialFileStream>(std::move(file).ValueUnsafe());
  }
};

}  // namespace

ResolvedPath ResolvePath(const std::string& path) {
  if (IsUri(path)) return ResolveUri(path);
  static const auto local_file_system = std::make_shared<LocalFileSystemWithPipes>();
  // Arrow would reject a relative path such as `log-10:00.csv` as a URI.
  return {local_file_system, path.empty() || path.starts_with('/') ? path : "./" + path};
}

}  // namespace adagrow
