#include "readers/input_stream.h"

#include <arrow/buffer.h>
#include <arrow/filesystem/filesystem.h>
#include <arrow/io/compressed.h>
#include <arrow/io/transform.h>
#include <arrow/memory_pool.h>
#include <arrow/util/compression.h>
#include <arrow/util/io_util.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "readers/resolve_path.h"
#include "support/record_frame.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "support/uri.h"
#include "table/arrow_conversion.h"
#include "table/text_encoding.h"

namespace adagrow {
namespace {

constexpr size_t kPrefixBytes = 512;
constexpr size_t kReadBlockBytes = 256 << 10;
constexpr size_t kMaxReadaheadBytes = 8 << 20;

arrow::Result<PathStatus> QueryPathStatus(const std::string& path) {
  const ResolvedPath resolved = ResolvePath(path);
  const auto info = resolved.file_system->GetFileInfo(resolved.path);
  if (!info.ok()) return info.status();
  if (info->IsFile()) return PathStatus{PathType::kFile, static_cast<uint64_t>(info->size())};
  if (info->IsDirectory()) return PathStatus{PathType::kDirectory};
  return PathStatus{info->type() == arrow::fs::FileType::NotFound ? PathType::kAbsent
                                                                  : PathType::kPipeOrDevice};
}

/// A zlib header is only two bytes, which can be text such as `x^`. Compressed data also has
/// control characters.
bool StartsWithZlibHeader(std::string_view prefix) {
  // NOLINTNEXTLINE(modernize-raw-string-literal): these are bytes, not text.
  const auto headers = {"\x78\x01", "\x78\x5e", "\x78\x9c", "\x78\xda"};
  const auto is_control = [](unsigned char byte) { return byte < ' ' && (byte < 9 || byte > 13); };
  return std::ranges::contains(headers, prefix.substr(0, 2)) &&
         std::ranges::any_of(prefix, is_control);
}

}  // namespace

PathStatus GetPathStatus(const std::string& path) {
  const arrow::Result<PathStatus> status = QueryPathStatus(path);
  ValidateOpenStatus(status.status(), path);
  return *status;
}

PathType ProbePathType(const std::string& path) {
  return QueryPathStatus(path).ValueOr(PathStatus{}).type;
}

void ValidateOpenStatus(const arrow::Status& status, const std::string& path) {
  if (status.ok()) return;
  const int error = arrow::internal::ErrnoFromStatus(status);
  ThrowInputError(
      "cannot open {}: {}; check the path", MakePrintable(path),
      error != 0 ? std::generic_category().message(error) : MakePrintable(status.message()));
}

std::shared_ptr<arrow::io::RandomAccessFile> OpenRandomAccessFile(const std::string& path) {
  const ResolvedPath resolved = ResolvePath(path);
  const auto file = resolved.file_system->OpenInputFile(resolved.path);
  ValidateOpenStatus(file.status(), path);
  return *file;
}

PeekableStream::PeekableStream(std::shared_ptr<arrow::io::InputStream> source, std::string path)
    : source_(std::move(source)), path_(std::move(path)) {
  buffer_ = prefix_ = ReadBytes(kPrefixBytes);
  position_ = 0;
}

std::shared_ptr<PeekableStream> PeekableStream::Open(const std::string& path) {
  const PathType type = GetPathStatus(path).type;
  if (type == PathType::kAbsent)
    ValidateOpenStatus(arrow::internal::IOErrorFromErrno(ENOENT), path);
  if (type != PathType::kPipeOrDevice) {
    auto file = OpenRandomAccessFile(path);
    auto stream = std::make_shared<PeekableStream>(file, path);
    stream->file_ = std::move(file);
    if (IsUri(path)) stream->readahead_bytes_ = kReadBlockBytes;
    return stream;
  }
  const ResolvedPath resolved = ResolvePath(path);
  const auto pipe = resolved.file_system->OpenInputStream(resolved.path);
  ValidateOpenStatus(pipe.status(), path);
  return std::make_shared<PeekableStream>(*pipe, path);
}

uint64_t PeekableStream::GetFileSize() const {
  return file_ ? static_cast<uint64_t>(GetValueOrThrow(file_->GetSize(), path_)) : 0;
}

std::string PeekableStream::ReadBytes(size_t byte_count) {
  std::string bytes(byte_count, '\0');
  bytes.resize(static_cast<size_t>(GetValueOrThrow(Read(std::ssize(bytes), bytes.data()), path_)));
  return bytes;
}

std::string PeekableStream::ReadBlock() { return ReadBytes(kReadBlockBytes); }

std::optional<std::string> PeekableStream::ReadToEnd(size_t max_bytes) {
  std::string bytes;
  for (std::string block; !(block = ReadBlock()).empty();) {
    bytes += block;
    if (bytes.size() >= max_bytes) return {};
  }
  return bytes;
}

void PeekableStream::Seek(uint64_t offset) {
  buffer_.clear();
  buffer_offset_ = 0;
  readahead_bytes_ = std::min(readahead_bytes_, kReadBlockBytes);
  // Object stores reject a position past the end.
  position_ = static_cast<int64_t>(std::min(offset, GetFileSize()));
  ValidateArrowStatus(file_->Seek(position_), path_);
}

arrow::Result<int64_t> PeekableStream::ReadSome(int64_t byte_count, char* bytes) {
  if (buffer_offset_ == buffer_.size()) {
    if (readahead_bytes_ == 0) return source_->Read(byte_count, bytes);
    const auto block = source_->Read(static_cast<int64_t>(readahead_bytes_));
    if (!block.ok()) return block.status();
    buffer_ = (*block)->ToString();
    buffer_offset_ = 0;
    readahead_bytes_ = std::min(2 * readahead_bytes_, kMaxReadaheadBytes);
  }
  const size_t copied_count = buffer_.copy(bytes, static_cast<size_t>(byte_count), buffer_offset_);
  buffer_offset_ += copied_count;
  return static_cast<int64_t>(copied_count);
}

arrow::Result<int64_t> PeekableStream::Read(int64_t byte_count, void* buffer) {
  auto* const bytes = static_cast<char*>(buffer);
  int64_t total = 0;
  while (total < byte_count) {
    const arrow::Result<int64_t> bytes_read = ReadSome(byte_count - total, bytes + total);
    if (!bytes_read.ok()) return bytes_read.status();
    if (*bytes_read == 0) break;
    total += *bytes_read;
  }
  position_ += total;
  return total;
}

arrow::Result<std::shared_ptr<arrow::Buffer>> PeekableStream::Read(int64_t byte_count) {
  return arrow::Buffer::FromString(ReadBytes(static_cast<size_t>(byte_count)));
}

std::optional<arrow::Compression::type> DetectCompression(std::string_view prefix) {
  // The length of a TFRecord can equal a signature.
  if (record_frame::ReadPayloadLength(prefix)) return {};
  // Arrow's gzip codec reads zlib too.
  if (prefix.starts_with("\x1f\x8b") || StartsWithZlibHeader(prefix))
    return arrow::Compression::GZIP;
  // The second signature is that of a skippable frame, with which pzstd starts.
  if (prefix.starts_with("\x28\xb5\x2f\xfd") || prefix.starts_with("\x50\x2a\x4d\x18"))
    return arrow::Compression::ZSTD;
  if (prefix.starts_with("\x04\x22\x4d\x18")) return arrow::Compression::LZ4_FRAME;
  // After the level comes the signature of a block, or that of the end of an empty stream.
  if (prefix.starts_with("BZh") && (prefix.find("1AY&SY") == 4 || prefix.find("\x17rE8P\x90") == 4))
    return arrow::Compression::BZ2;
  return {};
}

std::shared_ptr<PeekableStream> Decompress(std::shared_ptr<PeekableStream> stream,
                                           const std::string& path) {
  const std::optional<arrow::Compression::type> compression = DetectCompression(stream->prefix());
  if (!compression) return stream;
  const auto codec = GetValueOrThrow(arrow::util::Codec::Create(*compression), path);
  return std::make_shared<PeekableStream>(
      GetValueOrThrow(
          arrow::io::CompressedInputStream::Make(codec.get(), stream, arrow::system_memory_pool()),
          path),
      path);
}

std::shared_ptr<PeekableStream> Transcode(std::shared_ptr<PeekableStream> stream,
                                          const std::optional<std::string>& encoding,
                                          const std::string& path) {
  const char* const bom_encoding = DetectBomEncoding(stream->prefix());
  if (bom_encoding == nullptr && (!encoding || stream->prefix().starts_with(kByteOrderMark)))
    return stream;
  const auto transcoder =
      bom_encoding != nullptr
          ? std::make_shared<Utf8Transcoder>(bom_encoding, Utf8Transcoder::OnInvalid::kReplace)
          : std::make_shared<Utf8Transcoder>(encoding.value(), Utf8Transcoder::OnInvalid::kThrow);
  const auto transform = [transcoder](const std::shared_ptr<arrow::Buffer>& block)
      -> arrow::Result<std::shared_ptr<arrow::Buffer>> {
    try {
      return arrow::Buffer::FromString(transcoder->Convert(std::string_view(*block)));
    } catch (const InputError& error) {
      return arrow::Status::Invalid(error.what());
    }
  };
  return std::make_shared<PeekableStream>(
      std::make_shared<arrow::io::TransformInputStream>(std::move(stream), transform), path);
}

}  // namespace adagrow
