// Opens a file as a stream of bytes, and decompresses and transcodes it.
#pragma once

#include <arrow/io/interfaces.h>
#include <arrow/util/type_fwd.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace adagrow {

enum class PathType : uint8_t { kAbsent, kFile, kDirectory, kPipeOrDevice };

struct PathStatus {
  PathType type = PathType::kAbsent;
  uint64_t size = 0;  ///< In bytes; 0 unless `type` is `kFile`.
};

/// Throws an InputError if `path` cannot be examined, as when permission is denied.
[[nodiscard]] PathStatus GetPathStatus(const std::string& path);
/// Like `GetPathStatus(path).type`, but a path that cannot be examined is absent.
[[nodiscard]] PathType ProbePathType(const std::string& path);

/// Throws an InputError that names `path` and the reason unless `status` is OK.
void ValidateOpenStatus(const arrow::Status& status, const std::string& path);

/// Opens a regular file. Throws an InputError on failure.
[[nodiscard]] std::shared_ptr<arrow::io::RandomAccessFile> OpenRandomAccessFile(
    const std::string& path);

/// A stream whose first bytes can be inspected without consuming them. Its methods throw an
/// InputError that names the file if a read fails.
// NOLINTNEXTLINE(misc-multiple-inheritance): Arrow's base class uses multiple inheritance.
class PeekableStream final : public arrow::io::InputStream {
 public:
  PeekableStream(std::shared_ptr<arrow::io::InputStream> source, std::string path);

  /// Opens a regular file, a pipe or a device.
  [[nodiscard]] static std::shared_ptr<PeekableStream> Open(const std::string& path);

  /// The first 512 bytes, or all if there are fewer.
  [[nodiscard]] const std::string& prefix() const { return prefix_; }
  /// The source, if it is a regular file; otherwise null.
  [[nodiscard]] const std::shared_ptr<arrow::io::RandomAccessFile>& file() const { return file_; }
  /// The size of `file()` in bytes, or 0 if there is none.
  [[nodiscard]] uint64_t GetFileSize() const;

  /// Returns the next block of 256 KiB. It is shorter, or empty, only at the end.
  [[nodiscard]] std::string ReadBlock();
  /// Returns the remaining bytes, or `nullopt` if there are at least `max_bytes`.
  [[nodiscard]] std::optional<std::string> ReadToEnd(size_t max_bytes);
  /// Requires `file()`.
  void Seek(uint64_t offset);

  arrow::Result<int64_t> Read(int64_t byte_count, void* buffer) override;
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t byte_count) override;
  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }
  [[nodiscard]] arrow::Result<int64_t> Tell() const override { return position_; }

 private:
  std::string ReadBytes(size_t byte_count);
  /// Returns 0 only at the end.
  arrow::Result<int64_t> ReadSome(int64_t byte_count, char* bytes);

  std::shared_ptr<arrow::io::InputStream> source_;
  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  std::string path_;
  std::string prefix_;
  std::string buffer_;  ///< Bytes that were read from `source_` early: the prefix, or a readahead.
  size_t buffer_offset_ = 0;
  size_t readahead_bytes_ = 0;  ///< 0 unless each read of `source_` is a network request.
  int64_t position_ = 0;
};

/// Returns the codec whose signature starts `prefix`, or `nullopt` for uncompressed data.
[[nodiscard]] std::optional<arrow::Compression::type> DetectCompression(std::string_view prefix);

/// Returns a stream of the decompressed bytes, or `stream` itself if it is not compressed.
[[nodiscard]] std::shared_ptr<PeekableStream> Decompress(std::shared_ptr<PeekableStream> stream,
                                                         const std::string& path);

/// Returns a stream of UTF-8. The encoding of `stream` is that of its byte order mark, or else
/// `encoding`. With neither, returns `stream` itself.
[[nodiscard]] std::shared_ptr<PeekableStream> Transcode(std::shared_ptr<PeekableStream> stream,
                                                        const std::optional<std::string>& encoding,
                                                        const std::string& path);

}  // namespace adagrow
