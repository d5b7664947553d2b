// The serialization buffer for messages between tasks.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "adagrow/matrix.h"
#include "support/alignment.h"

namespace adagrow {

/// A sequence of values in native layout, for a process of the same adagrow version. Reading past
/// the end throws. Clear keeps the capacity, so a reused message does not allocate.
class Message {
 public:
  Message& Clear() {
    word_count_ = read_offset_ = 1;
    return *this;
  }

  /// Appends space for `count` values. The span is valid until the next append.
  template <class T>
  [[nodiscard]] std::span<T> AppendArray(size_t count) {
    const size_t start = word_count_;
    Resize(word_count_ + CountWords(count * sizeof(T)));
    return {reinterpret_cast<T*>(words_.data() + start), count};
  }
  template <class T>
    requires std::is_trivially_copyable_v<T>
  Message& Write(const T& value) {
    std::memcpy(AppendArray<T>(1).data(), &value, sizeof value);
    return *this;
  }
  Message& WriteString(std::string_view text) {
    text.copy(Write(text.size()).AppendArray<char>(text.size()).data(), text.size());
    return *this;
  }
  [[nodiscard]] MatrixView AppendMatrix(size_t row_count, size_t column_count) {
    return {AppendArray<float>(row_count * column_count).data(), row_count, column_count};
  }

  template <class T>
  [[nodiscard]] std::span<const T> Read(size_t count) {
    const size_t remaining_count = (word_count_ - read_offset_) * kWordBytes / sizeof(T);
    Validate(count <= remaining_count, "{} values remain; expected at least {}", remaining_count,
             count);
    const auto* start = reinterpret_cast<const T*>(words_.data() + read_offset_);
    read_offset_ += CountWords(count * sizeof(T));
    return {start, count};
  }
  template <class T>
  [[nodiscard]] T Read() {
    T value;
    std::memcpy(&value, Read<T>(1).data(), sizeof value);
    return value;
  }
  [[nodiscard]] std::string ReadString() {
    const auto text = Read<char>(Read<size_t>());
    return {text.begin(), text.end()};
  }
  [[nodiscard]] ConstMatrixView ReadMatrix(size_t row_count, size_t column_count) {
    Validate(column_count == 0 || row_count <= SIZE_MAX / column_count,
             "the size of a matrix of shape ({}, {}) overflows", row_count, column_count);
    return {Read<float>(row_count * column_count).data(), row_count, column_count};
  }
  [[nodiscard]] bool is_exhausted() const { return read_offset_ == word_count_; }

  /// Throws a std::runtime_error with the formatted detail unless `is_valid`.
  template <class... Args>
  static void Validate(bool is_valid, fmt::format_string<Args...> format, Args&&... args) {
    if (!is_valid) ThrowMalformed(fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  friend class Channel;

  static constexpr size_t kWordBytes = sizeof(uint64_t);

  [[noreturn]] static void ThrowMalformed(const std::string& detail);
  static size_t CountWords(size_t byte_count) {
    return RoundUp(byte_count, kWordBytes) / kWordBytes;
  }
  void Resize(size_t word_count) {
    if (word_count > words_.size()) words_.resize(word_count);
    word_count_ = word_count;
  }

  std::vector<uint64_t> words_ = {0};  ///< Word 0 holds the message's length in words.
  size_t word_count_ = 1;
  size_t read_offset_ = 1;
};

}  // namespace adagrow
