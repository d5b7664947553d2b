// Parses XML entries of a zip archive with libzip and Expat.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

struct zip;

namespace adagrow {

/// An XML start tag. Element and attribute names exclude the namespace.
struct XmlElement {
  std::string_view name;
  const char** attributes;

  /// Returns the attribute's value, or an empty string if the attribute is absent.
  [[nodiscard]] std::string_view operator[](std::string_view attribute_name) const;
};

struct XmlHandlers {
  std::function<void(const XmlElement&)> on_start_element;
  /// `text` is the character data since the previous tag.
  std::function<void(std::string_view name, std::string_view text)> on_end_element;
};

class ZipXmlReader {
 public:
  /// Throws an InputError if `bytes` is not a valid zip archive.
  explicit ZipXmlReader(std::string bytes);
  ZipXmlReader(const ZipXmlReader&) = delete;
  ZipXmlReader& operator=(const ZipXmlReader&) = delete;
  ~ZipXmlReader();

  /// Returns false if the archive has no entry `entry_name`, ignoring case and the direction
  /// of slashes. Throws an InputError if the entry is
  /// corrupt, or if the total uncompressed size of all calls exceeds `limits::kMaxWorkbookBytes`.
  bool ParseEntry(const std::string& entry_name, const XmlHandlers& handlers);

 private:
  std::string bytes_;
  zip* archive_ = nullptr;
  std::map<std::string, size_t> entry_indices_;  ///< By normalized name.
  size_t uncompressed_bytes_ = 0;
};

}  // namespace adagrow
