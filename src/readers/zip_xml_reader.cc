#include "readers/zip_xml_reader.h"

#include <expat.h>
#include <zip.h>

#include <exception>
#include <filesystem>

#include "adagrow/limits.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

constexpr char kNamespaceSeparator = '|';
constexpr size_t kXmlBlockBytes = 256 << 10;

std::string_view GetLocalName(std::string_view name) {
  return name.substr(name.rfind(kNamespaceSeparator) + 1);
}

/// Returns `name` in lower case, with forward slashes, and without `..` or a leading slash.
std::string NormalizeEntryName(std::string name) {
  for (char& c : name) c = c == '\\' ? '/' : ToLowerAscii(c);
  return std::filesystem::path(name).lexically_normal().relative_path().native();
}

class XmlParser {
 public:
  explicit XmlParser(const XmlHandlers& handlers) : handlers_(handlers) {
    if (!parser_) throw std::bad_alloc();
    XML_SetUserData(parser_.get(), this);
    XML_SetElementHandler(
        parser_.get(),
        [](void* self, const char* name, const char** attributes) {
          RunCallback(self, [&](XmlParser& parser) {
            parser.HandleStartElement({GetLocalName(name), attributes});
          });
        },
        [](void* self, const char* name) {
          RunCallback(self,
                      [&](XmlParser& parser) { parser.HandleEndElement(GetLocalName(name)); });
        });
    XML_SetCharacterDataHandler(parser_.get(), [](void* self, const char* text, int size) {
      RunCallback(self, [&](XmlParser& parser) {
        if (parser.text_.append(text, static_cast<size_t>(size)).size() > limits::kMaxRowBytes)
          ThrowInputError("a cell exceeds the limit of 8 MiB");
      });
    });
  }

  /// Parses the next block of the document. An empty `block` signals the end.
  void ParseBlock(std::string_view block, const std::string& entry_name) {
    const int is_final = block.empty() ? 1 : 0;
    if (XML_Parse(parser_.get(), block.data(), static_cast<int>(block.size()), is_final) !=
        XML_STATUS_ERROR)
      return;
    if (error_) std::rethrow_exception(error_);
    ThrowInputError("zip entry {} is corrupt: {}", Quote(entry_name),
                    XML_ErrorString(XML_GetErrorCode(parser_.get())));
  }

 private:
  /// Runs `action`, storing any exception in `error_`: it must not unwind through Expat's C frames.
  template <class Action>
  static void RunCallback(void* self, const Action& action) {
    auto& parser = *static_cast<XmlParser*>(self);
    try {
      if (!parser.error_) action(parser);
    } catch (...) {
      parser.error_ = std::current_exception();
      XML_StopParser(parser.parser_.get(), XML_FALSE);
    }
  }

  void HandleStartElement(const XmlElement& element) {
    if (++depth_ > limits::kMaxNestingDepth)
      ThrowInputError("the XML is nested deeper than the limit of {} levels",
                      limits::kMaxNestingDepth);
    if (handlers_.on_start_element) handlers_.on_start_element(element);
    text_.clear();
  }

  void HandleEndElement(std::string_view name) {
    --depth_;
    if (handlers_.on_end_element) handlers_.on_end_element(name, text_);
    text_.clear();
  }

  const XmlHandlers& handlers_;
  std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser_{
      XML_ParserCreateNS(nullptr, kNamespaceSeparator), XML_ParserFree};
  std::string text_;
  size_t depth_ = 0;
  std::exception_ptr error_;
};

}  // namespace

std::string_view XmlElement::operator[](std::string_view attribute_name) const {
  for (const char* const* pair = attributes; *pair != nullptr; pair += 2) {
    if (GetLocalName(pair[0]) == attribute_name) return pair[1];
  }
  return {};
}

ZipXmlReader::ZipXmlReader(std::string bytes) : bytes_(std::move(bytes)) {
  zip_source_t* source = zip_source_buffer_create(bytes_.data(), bytes_.size(), 0, nullptr);
  if (source == nullptr) throw std::bad_alloc();
  archive_ = zip_open_from_source(source, ZIP_RDONLY, nullptr);
  if (archive_ == nullptr) {
    zip_source_free(source);
    ThrowInputError("the zip archive is corrupt or truncated; save it again as xlsx, or as CSV");
  }
  for (size_t i = 0; std::cmp_less(i, zip_get_num_entries(archive_, 0)); ++i) {
    if (const char* const name = zip_get_name(archive_, i, 0))
      entry_indices_.emplace(NormalizeEntryName(name), i);
  }
}

ZipXmlReader::~ZipXmlReader() { zip_discard(archive_); }

bool ZipXmlReader::ParseEntry(const std::string& entry_name, const XmlHandlers& handlers) {
  zip_stat_t entry_stat;
  const auto entry = entry_indices_.find(NormalizeEntryName(entry_name));
  if (entry == entry_indices_.end() || zip_stat_index(archive_, entry->second, 0, &entry_stat) != 0)
    return false;
  if (entry_stat.size > limits::kMaxWorkbookBytes - uncompressed_bytes_) {
    ThrowInputError(
        "with the {} bytes of zip entry {}, the uncompressed workbook exceeds the limit of {} GiB; "
        "save it as CSV",
        entry_stat.size, Quote(entry_name), limits::kMaxWorkbookBytes >> 30U);
  }
  uncompressed_bytes_ += entry_stat.size;
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive_, entry_stat.index, 0), zip_fclose);
  if (!file)
    ThrowInputError("cannot decompress zip entry {}: {}", Quote(entry_name),
                    zip_strerror(archive_));
  XmlParser parser(handlers);
  std::string block(kXmlBlockBytes, '\0');
  for (size_t total_bytes = 0;;) {
    const zip_int64_t size = zip_fread(file.get(), block.data(), block.size());
    total_bytes += static_cast<size_t>(size);
    if (size < 0)
      ThrowInputError("zip entry {} is corrupt: {}", Quote(entry_name),
                      zip_file_strerror(file.get()));
    if (total_bytes > entry_stat.size) {
      ThrowInputError(
          "zip entry {} is corrupt: it has at least {} bytes, but its header declares {}",
          Quote(entry_name), total_bytes, entry_stat.size);
    }
    parser.ParseBlock({block.data(), static_cast<size_t>(size)}, entry_name);
    if (size == 0) return true;
  }
}

}  // namespace adagrow
