#include "table/text_encoding.h"

#include <arrow/util/utf8.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <algorithm>

#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

bool IsNonAsciiByte(char byte) { return static_cast<unsigned char>(byte) >= 0x80; }

/// Decoded as Windows-1252, a non-Latin word has four consecutive non-ASCII characters that are not
/// all equal (a price level such as four pound signs is Latin text). Shift-JIS starts each kana
/// with 0x82 or 0x83, which are rare in Latin text.
bool IsNonLatinWord(std::string_view word) {
  if (std::ranges::count_if(word, [](char c) { return c == '\x82' || c == '\x83'; }) >= 3)
    return true;
  for (size_t i = 0; i + 4 <= word.size(); ++i) {
    const std::string_view window = word.substr(i, 4);
    if (std::ranges::all_of(window, IsNonAsciiByte) && std::ranges::count(window, window[0]) < 4)
      return true;
  }
  return false;
}

}  // namespace

bool IsNonLatinLegacyEncoding(std::string_view block) {
  if (IsUtf8(block)) return false;
  const auto is_word_boundary = [](char byte) { return !IsNonAsciiByte(byte) && byte < '@'; };
  size_t non_ascii_word_count = 0;
  size_t non_latin_word_count = 0;
  // Skip the first and last word: the block boundary may split a multi-byte character.
  const char* start = std::ranges::find_if(block, is_word_boundary);
  while (start != block.end()) {
    const char* const end = std::find_if(start + 1, block.end(), is_word_boundary);
    const std::string_view word(start + 1, end);
    if (end != block.end() && std::ranges::any_of(word, IsNonAsciiByte)) {
      ++non_ascii_word_count;
      non_latin_word_count += IsNonLatinWord(word) && !IsUtf8(word) ? 1 : 0;
    }
    start = end;
  }
  return non_latin_word_count * 5 > non_ascii_word_count;
}

bool IsUtf8(std::string_view text) {
  arrow::util::InitializeUTF8();
  return arrow::util::ValidateUTF8(text);
}

std::string ToUtf8(std::string_view cell) {
  if (IsUtf8(cell)) return std::string(cell);
  return icu::UnicodeString(cell.data(), static_cast<int32_t>(cell.size()), "windows-1252")
      .toUTF8String<std::string>();
}

const char* DetectBomEncoding(std::string_view bytes) {
  UErrorCode status = U_ZERO_ERROR;
  if (bytes.starts_with(kByteOrderMark)) return nullptr;
  return ucnv_detectUnicodeSignature(bytes.data(), static_cast<int32_t>(bytes.size()), nullptr,
                                     &status);
}

void ValidateEncodingName(const std::string& encoding) {
  std::ignore = Utf8Transcoder(encoding, Utf8Transcoder::OnInvalid::kThrow);
}

Utf8Transcoder::ConverterPtr Utf8Transcoder::OpenConverter(const std::string& encoding) {
  UErrorCode status = U_ZERO_ERROR;
  ConverterPtr converter(encoding.empty() ? nullptr : ucnv_open(encoding.c_str(), &status),
                         ucnv_close);
  if (converter) return converter;
  ThrowInputError(
      "unknown encoding {}; expected a name such as utf-8, utf-16le, windows-1251, shift_jis or "
      "gbk",
      Quote(encoding));
}

Utf8Transcoder::Utf8Transcoder(const std::string& encoding, OnInvalid on_invalid)
    : encoding_(encoding), decoder_(OpenConverter(encoding)), encoder_(OpenConverter("utf-8")) {
  if (on_invalid == OnInvalid::kReplace) return;
  UErrorCode status = U_ZERO_ERROR;
  ucnv_setToUCallBack(decoder_.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
}

std::string Utf8Transcoder::Convert(std::string_view block) {
  const char* source = block.empty() ? "" : block.data();
  const char* const source_end = source + block.size();
  char16_t* pivot_begin = pivot_.data() + pivot_begin_;
  char16_t* pivot_end = pivot_.data() + pivot_end_;
  std::string text;
  UErrorCode status = U_BUFFER_OVERFLOW_ERROR;
  while (status == U_BUFFER_OVERFLOW_ERROR) {
    const size_t converted_bytes = text.size();
    text.resize(converted_bytes + block.size() + pivot_.size());
    char* target = text.data() + converted_bytes;
    status = U_ZERO_ERROR;
    ucnv_convertEx(encoder_.get(), decoder_.get(), &target, text.data() + text.size(), &source,
                   source_end, pivot_.data(), &pivot_begin, &pivot_end,
                   pivot_.data() + pivot_.size(), 0, block.empty() ? 1 : 0, &status);
    text.resize(static_cast<size_t>(target - text.data()));
  }
  pivot_begin_ = pivot_begin - pivot_.data();
  pivot_end_ = pivot_end - pivot_.data();
  line_count_ += static_cast<size_t>(std::ranges::count(text, '\n'));
  if (U_SUCCESS(status) != 0) return text;
  ThrowInputError("line {} is not valid {}; check --encoding",
                  line_count_ + static_cast<size_t>(std::count(pivot_begin, pivot_end, u'\n')) + 1,
                  MakePrintable(encoding_));
}

}  // namespace adagrow
