// Detects text encodings and converts text to UTF-8.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct UConverter;

namespace adagrow {

/// Returns `cell` unchanged if it is valid UTF-8, and otherwise decodes it as Windows-1252. The
/// decision is per cell, so neither the file nor an invalid byte in another cell affects it.
[[nodiscard]] std::string ToUtf8(std::string_view cell);

[[nodiscard]] bool IsUtf8(std::string_view text);

/// Whether `bytes` is not UTF-8 and has a control character that text in no encoding has.
[[nodiscard]] inline bool IsBinaryData(std::string_view bytes) {
  const auto is_control = [](unsigned char c) { return c < '\t' || (c > '\r' && c < 0x1b); };
  return std::ranges::any_of(bytes, is_control) && !IsUtf8(bytes);
}

/// Whether `block` is evidently neither UTF-8 nor Windows-1252, but a legacy encoding of a
/// non-Latin script.
[[nodiscard]] bool IsNonLatinLegacyEncoding(std::string_view block);

/// Returns the encoding indicated by the byte order mark of `bytes`, or null for UTF-8 or no mark.
[[nodiscard]] const char* DetectBomEncoding(std::string_view bytes);

/// Throws an InputError unless ICU knows the name `encoding`.
void ValidateEncodingName(const std::string& encoding);

/// Converts successive blocks of a file to UTF-8. A block may end inside a character.
class Utf8Transcoder {
 public:
  /// The response to bytes that are invalid in the encoding: U+FFFD, or an InputError.
  enum class OnInvalid : uint8_t { kReplace, kThrow };

  Utf8Transcoder(const std::string& encoding, OnInvalid on_invalid);

  /// An empty `block` signals the end of the file.
  [[nodiscard]] std::string Convert(std::string_view block);

 private:
  using ConverterPtr = std::unique_ptr<UConverter, void (*)(UConverter*)>;

  [[nodiscard]] static ConverterPtr OpenConverter(const std::string& encoding);

  std::string encoding_;
  ConverterPtr decoder_;
  ConverterPtr encoder_;
  std::array<char16_t, 1024> pivot_{};  ///< UTF-16 between the two converters.
  ptrdiff_t pivot_begin_ = 0;
  ptrdiff_t pivot_end_ = 0;
  size_t line_count_ = 0;  ///< Line feeds in the output so far.
};

inline constexpr std::string_view kByteOrderMark = "\ufeff";

}  // namespace adagrow
