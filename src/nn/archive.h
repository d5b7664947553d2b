// Bidirectional serialization of training state.
#pragma once

#include <span>
#include <string>
#include <type_traits>

#include "adagrow/diagnostics.h"
#include "adagrow/snapshot.h"

namespace adagrow {

/// Writes state to a snapshot or reads it back, so that a class lists its fields once for both
/// directions. Reading throws an InputError if an entry is missing or has a different size.
class Archive {
 public:
  [[nodiscard]] static Archive CreateWriter(Snapshot& snapshot, Defer defer = Defer::kNo) {
    return {&snapshot, &snapshot, "", defer};
  }
  [[nodiscard]] static Archive CreateReader(const Snapshot& snapshot) {
    return {nullptr, &snapshot, "", Defer::kNo};
  }

  [[nodiscard]] bool is_reading() const { return target_ == nullptr; }
  /// Returns an archive that prefixes all keys with `<name>/`.
  [[nodiscard]] Archive WithPrefix(const std::string& name) const {
    return {target_, source_, prefix_ + name + "/", defer_};
  }

  template <class T>
    requires std::is_arithmetic_v<T>
  void operator()(const std::string& name, T& number) const {
    if (is_reading()) {
      number = static_cast<T>(NumberAt(source_->values, prefix_ + name));
    } else {
      target_->values[prefix_ + name] = static_cast<double>(number);
    }
  }
  void operator()(const std::string& name, std::string& text) const;
  void operator()(const std::string& name, std::span<float> values) const;
  void operator()(const std::string& name, LearningCurve& curve) const;

  /// Writes `text` or, when reading, throws an InputError unless it equals the stored value.
  void WriteOrValidate(const std::string& name, const std::string& text) const;

 private:
  Archive(Snapshot* target, const Snapshot* source, std::string prefix, Defer defer)
      : target_(target), source_(source), prefix_(std::move(prefix)), defer_(defer) {}

  Snapshot* target_;
  const Snapshot* source_;
  std::string prefix_;
  Defer defer_;
};

/// Reads the matrix `name`, deferred or not, into the contiguous `out`. Throws an InputError unless
/// the matrix exists and has the shape of `out`.
void ReadMatrix(const Snapshot& snapshot, const std::string& name, MatrixView out);

/// Returns the matrix `name`. Throws an InputError if it is missing or has a different shape.
[[nodiscard]] const Matrix& RequireMatrix(const Weights& weights, const std::string& name,
                                          size_t row_count, size_t column_count);

}  // namespace adagrow
