// Detects the format of a file from its content.
#include "readers/file_reader.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>

#include "adagrow/limits.h"
#include "readers/input_stream.h"
#include "readers/parquet_reader.h"
#include "support/memory.h"
#include "support/record_frame.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/arrow_conversion.h"
#include "table/text_encoding.h"

namespace adagrow {
namespace {

using PeekableStreamPtr = std::shared_ptr<PeekableStream>;

/// Lower bound on peak training memory per cell, so that no table that would fit is rejected.
constexpr size_t kMinBytesPerCell = 16;
/// The magic number, and the first byte of the page header or footer that follows it.
constexpr std::string_view kParquetSignature = "PAR1\x15";

void ValidateTextByteCount(size_t byte_count, const ReadRequest& request) {
  if (request.mode == ReadMode::kWholeFile && byte_count > limits::kMaxTextBytes) {
    ThrowInputError(
        "{} has at least {} bytes of text, which exceeds the limit of 4 GiB; split it, or {}",
        MakePrintable(request.path), byte_count, kStreamOptionHint);
  }
}

/// If the compression ratio so far extrapolates to over half the size limit, decompresses the whole
/// file to check its size. This fails sooner than parsing would, and uses constant memory.
void ValidateDecompressedSize(const PeekableStream& raw_stream, size_t decompressed_bytes,
                              const ReadRequest& request) {
  const std::string& path = request.path;
  const auto compressed_bytes = static_cast<double>(GetValueOrThrow(raw_stream.Tell(), path));
  const double ratio = static_cast<double>(decompressed_bytes) / compressed_bytes;
  if (ratio * static_cast<double>(raw_stream.GetFileSize()) <= 0.5 * limits::kMaxTextBytes) return;
  const PeekableStreamPtr second_stream = Decompress(PeekableStream::Open(path), path);
  for (size_t total_bytes = 0, block_size = 0;
       (block_size = second_stream->ReadBlock().size()) > 0;)
    ValidateTextByteCount(total_bytes += block_size, request);
}

/// Whether `stream` is a regular Parquet file. A CSV file may also start with PAR1.
bool IsSeekableParquetFile(PeekableStream& stream, const std::string& path) {
  if (!stream.file() || !stream.prefix().starts_with("PAR1")) return false;
  if (stream.prefix().starts_with(kParquetSignature)) return true;
  const auto suffix = GetValueOrThrow(
      stream.file()->ReadAt(static_cast<int64_t>(stream.GetFileSize()) - 4, 4), path);
  stream.Seek(0);
  return suffix->ToString() == "PAR1";
}

void ValidateSupportedFormat(const std::string& path, std::string_view prefix) {
  if (prefix.starts_with("\xd0\xcf\x11\xe0")) {
    ThrowInputError(
        "{} is a legacy or encrypted workbook; save it as xlsx without a password, or as CSV",
        MakePrintable(path));
  }
  if (prefix.starts_with("\xfd\x37zXZ")) {
    ThrowInputError(
        "{} is compressed with xz; expected gzip, zlib, zstd, bzip2 or LZ4, so decompress it",
        MakePrintable(path));
  }
}

/// Whether `text`, a whole file, is blank or an empty JSON array.
bool IsEmptyDocument(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text = Trim(text);
  return text.empty() || (text.starts_with('[') && Trim(text.substr(1)) == "]");
}

/// Opens CSV, JSON or TFRecord. `content` is `raw_stream`, or the result of decompressing it.
std::unique_ptr<FileReader> OpenSequentialReader(const PeekableStreamPtr& raw_stream,
                                                 const PeekableStreamPtr& content,
                                                 ReadRequest request) {
  const std::string& path = request.path;
  const bool is_tfrecord = record_frame::ReadPayloadLength(content->prefix()).has_value();
  if (!is_tfrecord) ValidateSupportedFormat(path, content->prefix());
  const PeekableStreamPtr stream =
      is_tfrecord ? content : Transcode(content, request.options.encoding, path);
  const auto first_block = std::make_shared<std::string>(stream->ReadBlock());
  if (request.is_shard && *first_block == stream->prefix() && IsEmptyDocument(*first_block))
    return nullptr;
  const auto open_text_reader = StartsWithJsonRows(*first_block) ? OpenJsonReader : OpenCsvReader;
  const bool check_decompressed_size =
      content != raw_stream && raw_stream->file() && request.mode == ReadMode::kWholeFile;
  ByteSource source{.read = [=, total_bytes = size_t{0}]() mutable {
    constexpr size_t kRatioSampleBytes = size_t{64} << 20;
    std::string block =
        first_block->empty() ? stream->ReadBlock() : std::exchange(*first_block, {});
    if (check_decompressed_size && total_bytes < kRatioSampleBytes &&
        total_bytes + block.size() >= kRatioSampleBytes)
      ValidateDecompressedSize(*raw_stream, kRatioSampleBytes, request);
    ValidateTextByteCount(total_bytes += block.size(), request);
    return block;
  }};
  if (stream->file()) {
    ValidateTextByteCount(source.size = stream->GetFileSize(), request);
    source.seek = [stream, first_block](uint64_t offset) {
      first_block->clear();
      stream->Seek(offset);
    };
  }
  return (is_tfrecord ? OpenTfRecordReader : open_text_reader)(std::move(source),
                                                               std::move(request));
}

/// Splits `book.xlsx#March` into the path and the sheet name, unless a file has that full name.
std::pair<std::string, std::string> SplitSheetName(const std::string& path) {
  for (size_t offset = path.find(kSheetNameSeparator);
       offset != std::string::npos && ProbePathType(path) == PathType::kAbsent;
       offset = path.find(kSheetNameSeparator, offset + 1)) {
    if (ProbePathType(path.substr(0, offset)) == PathType::kFile)
      return {path.substr(0, offset), path.substr(offset + 1)};
  }
  return {path, ""};
}

}  // namespace

size_t GetMaxCellCount() {
  return std::min(limits::kMaxCells, GetMemoryLimit() / kMinBytesPerCell);
}

std::string FormatCellLimitError(size_t max_cell_count) {
  return fmt::format("the table exceeds the limit of {} cells{}; {}", max_cell_count,
                     max_cell_count < limits::kMaxCells ? " for the available memory" : "",
                     kStreamOptionHint);
}

std::unique_ptr<FileReader> OpenFileReader(ReadRequest request) {
  const std::string& path = request.path;
  const auto [file_path, sheet_name] = SplitSheetName(path);
  const PeekableStreamPtr raw_stream = PeekableStream::Open(file_path);
  const PeekableStreamPtr content = Decompress(raw_stream, path);
  if (content->prefix().starts_with("PK\x03\x04")) {
    auto bytes = content->ReadToEnd(limits::kMaxWorkbookBytes);
    if (!bytes)
      ThrowInputError("{} is a zip archive that exceeds the limit of 2 GiB; extract it",
                      MakePrintable(path));
    return OpenXlsxReader(*std::move(bytes), sheet_name, std::move(request));
  }
  if (file_path != path)
    ThrowInputError("{} is not an xlsx workbook, so it has no sheet {}", MakePrintable(file_path),
                    Quote(sheet_name));
  if (IsSeekableParquetFile(*content, path))
    return OpenParquetReader(content->file(), std::move(request));
  if (!content->prefix().starts_with(kParquetSignature))
    return OpenSequentialReader(raw_stream, content, std::move(request));
  // The footer is at the end of a stream that cannot seek, so buffer the whole input.
  auto bytes = content->ReadToEnd(limits::kMaxTextBytes);
  if (!bytes) {
    ThrowInputError(
        "{} exceeds the limit of 4 GiB for Parquet in a pipe or a compressed file; use a plain "
        "file",
        MakePrintable(path));
  }
  return OpenParquetReader(
      std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(*std::move(bytes))),
      std::move(request));
}

double EstimateMinTrainingBytes(const std::string& path) {
  constexpr double kMemoryPerFileByte = 2;
  constexpr double kCompressionRatio = 2;
  const PeekableStreamPtr stream = PeekableStream::Open(path);
  if (IsSeekableParquetFile(*stream, path))
    return double{kMinBytesPerCell} * CountParquetCells(stream->file(), path);
  return kMemoryPerFileByte * static_cast<double>(stream->GetFileSize()) *
         (DetectCompression(stream->prefix()) ? kCompressionRatio : 1);
}

}  // namespace adagrow
