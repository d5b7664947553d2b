#include "support/object_store.h"

#include <arrow/buffer.h>
#include <arrow/filesystem/filesystem.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/io_util.h>
#include <arrow/util/key_value_metadata.h>

#include <istream>
#include <mutex>

#include "support/object_store_client.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow::object_store {
namespace {

namespace fs = std::filesystem;

/// A failed request. Not an InputError, so that no caller mistakes an outage for a corrupt file.
class RequestError final : public std::system_error {
 public:
  explicit RequestError(const std::string& message)
      : std::system_error(std::make_error_code(std::errc::io_error)), message_(message) {}
  [[nodiscard]] const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;
};

bool IsNotFound(const arrow::Status& status) {
  return arrow::internal::ErrnoFromStatus(status) == ENOENT;
}

void ValidateRequest(const arrow::Status& status, std::string_view action, const fs::path& uri) {
  if (status.ok()) return;
  const std::string prefix = fmt::format("cannot {} {}", action, MakePrintable(uri.string()));
  if (IsNotFound(status) && action == "read")
    ThrowInputError("{}: no such object; check the path", prefix);
  throw RequestError(fmt::format("{}: {}; check the bucket, the endpoint and the credentials",
                                 prefix, MakePrintable(status.message())));
}

template <class Value>
Value GetResponse(arrow::Result<Value> result, std::string_view action, const fs::path& uri) {
  ValidateRequest(result.status(), action, uri);
  return *std::move(result);
}

std::shared_ptr<arrow::io::RandomAccessFile> OpenObject(const fs::path& uri) {
  const auto [file_system, path] = ResolveUri(uri);
  return GetResponse(file_system->OpenInputFile(path), "read", uri);
}

void AbandonStream(std::shared_ptr<arrow::io::OutputStream> stream) {
  static auto& streams = *new std::vector<std::shared_ptr<arrow::io::OutputStream>>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  streams.push_back(std::move(stream));
}

/// A seekable stream that requests one block at a time, and keeps the last one.
// NOLINTNEXTLINE(misc-multiple-inheritance): the buffer must be constructed before the stream.
class ObjectStream final : private std::streambuf, public std::istream {
 public:
  explicit ObjectStream(const fs::path& uri)
      : std::istream(this),
        uri_(uri),
        object_(OpenObject(uri)),
        size_(GetResponse(object_->GetSize(), "read", uri)) {
    exceptions(badbit);  // Otherwise a failed request would look like the end of the object.
  }

 private:
  std::streambuf::int_type underflow() override {
    constexpr int64_t kBlockBytes = int64_t{16} << 20;
    block_offset_ += egptr() - eback();
    if (block_offset_ >= size_) {
      block_offset_ -= egptr() - eback();
      return std::char_traits<char>::eof();
    }
    const int64_t byte_count = std::min(kBlockBytes, size_ - block_offset_);
    block_ = GetResponse(object_->ReadAt(block_offset_, byte_count), "read", uri_)->ToString();
    setg(block_.data(), block_.data(), std::to_address(block_.end()));
    return block_.empty() ? std::char_traits<char>::eof()
                          : std::char_traits<char>::to_int_type(block_.front());
  }

  std::streampos seekpos(std::streampos position, std::ios::openmode /*mode*/) override {
    const int64_t index = static_cast<int64_t>(position) - block_offset_;
    if (index >= 0 && index < egptr() - eback()) {
      setg(eback(), eback() + index, egptr());
    } else {
      block_offset_ = position;
      setg(nullptr, nullptr, nullptr);
    }
    return position;
  }

  fs::path uri_;
  std::shared_ptr<arrow::io::RandomAccessFile> object_;
  int64_t size_;
  std::string block_;
  int64_t block_offset_ = 0;
};

}  // namespace

FileStatus GetStatus(const fs::path& uri) {
  const auto [file_system, path] = ResolveUri(uri);
  const arrow::fs::FileInfo info = GetResponse(file_system->GetFileInfo(path), "access", uri);
  if (info.IsDirectory()) return {.type = fs::file_type::directory};
  if (!info.IsFile()) return {};
  return {.type = fs::file_type::regular,
          .size = static_cast<uint64_t>(info.size()),
          .modification_time = info.mtime().time_since_epoch()};
}

std::string GetVersion(const fs::path& uri) try {
  // The metadata has the ETag or the generation. A modification time has only whole seconds.
  return GetResponse(OpenObject(uri)->ReadMetadata(), "read", uri)->ToString();
} catch (const InputError&) {
  return "";
}

std::vector<DirectoryEntry> List(const fs::path& uri, Recursive recursive) {
  const auto [file_system, path] = ResolveUri(uri);
  arrow::fs::FileSelector selector;
  selector.base_dir = path;
  selector.allow_not_found = true;
  selector.recursive = recursive == Recursive::kYes;
  std::vector<DirectoryEntry> entries;
  for (const auto& info : GetResponse(file_system->GetFileInfo(selector), "list", uri)) {
    std::string name = info.path().substr(std::min(path.size() + 1, info.path().size()));
    if (name.ends_with('/')) name.pop_back();
    if (!name.empty()) entries.push_back({uri / name, info.IsDirectory()});
  }
  return entries;
}

std::unique_ptr<std::istream> Open(const fs::path& uri) {
  return std::make_unique<ObjectStream>(uri);
}

std::string Read(const fs::path& uri) {
  const auto object = OpenObject(uri);
  const int64_t size = GetResponse(object->GetSize(), "read", uri);
  ValidateFileSize(static_cast<size_t>(size), uri);
  return size == 0 ? "" : GetResponse(object->ReadAt(0, size), "read", uri)->ToString();
}

void Write(const fs::path& uri, const std::function<void(const WriteCallback&)>& produce) {
  const auto [file_system, path] = ResolveUri(uri);
  const auto stream = GetResponse(file_system->OpenOutputStream(path), "write", uri);
  try {
    produce([&](std::string_view bytes) { ValidateRequest(stream->Write(bytes), "write", uri); });
    ValidateRequest(stream->Close(), "write", uri);
  } catch (...) {
    // Only the S3 stream can abort. That of GCS commits the partial object in Abort, and any open
    // stream does so in its destructor, so such a stream is never destroyed.
    if (file_system->type_name() != "s3" || !stream->Abort().ok()) AbandonStream(stream);
    throw;
  }
}

bool Remove(const fs::path& uri) {
  const auto [file_system, path] = ResolveUri(uri);
  const arrow::Status status = file_system->DeleteFile(path);
  if (IsNotFound(status)) return false;
  ValidateRequest(status, "remove", uri);
  return true;
}

void RemovePrefix(const fs::path& uri) {
  // One request for each object, since not every S3-compatible store accepts a batch.
  for (const DirectoryEntry& entry : List(uri, Recursive::kYes)) {
    if (!entry.is_directory) Remove(entry.path);
  }
  const auto [file_system, path] = ResolveUri(uri);
  std::ignore = file_system->DeleteDir(path);  // Only empty directory markers are left.
}

void Move(const fs::path& source, const fs::path& target) {
  if (GetStatus(source).type != fs::file_type::directory) {
    const auto [file_system, path] = ResolveUri(source);
    ValidateRequest(file_system->Move(path, ResolveUri(target).path), "rename", source);
    return;
  }
  for (const DirectoryEntry& entry : List(source, Recursive::kNo))
    Move(entry.path, target / entry.path.filename());
  RemovePrefix(source);
}

}  // namespace adagrow::object_store
