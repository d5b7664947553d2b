#include "nn/archive.h"

#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {

void Archive::operator()(const std::string& name, std::string& text) const {
  if (is_reading()) {
    text = TextAt(source_->values, prefix_ + name);
  } else {
    target_->values[prefix_ + name] = text;
  }
}

void Archive::operator()(const std::string& name, std::span<float> values) const {
  if (values.empty()) return;
  if (is_reading()) {
    ReadMatrix(*source_, prefix_ + name, {values.data(), 1, values.size()});
  } else if (defer_ == Defer::kYes) {
    target_->deferred_arrays[prefix_ + name] =
        DeferredMatrix::FromView({values.data(), 1, values.size()});
  } else {
    target_->arrays[prefix_ + name] = ToMatrix({values.data(), 1, values.size()});
  }
}

void Archive::operator()(const std::string& name, LearningCurve& curve) const {
  size_t point_count = curve.losses.size();
  (*this)(name + "/points", point_count);
  (*this)(name + "/stride", curve.stride);
  if (point_count >= LearningCurve::kMaxPoints) {
    ThrowInputError("learning curve {} has {} points; expected fewer than {}", Quote(name),
                    point_count, LearningCurve::kMaxPoints);
  }
  if (curve.stride == 0)
    ThrowInputError("learning curve {} has stride 0; expected at least 1", Quote(name));
  curve.losses.resize(point_count);
  (*this)(name + "/losses", curve.losses);
}

void Archive::WriteOrValidate(const std::string& name, const std::string& text) const {
  std::string stored = text;
  (*this)(name, stored);
  if (stored == text) return;
  ThrowInputError(
      "the iteration to be resumed had the {} {}, but the search now produces {}; restore its "
      "generator and strategies, or set --overwrite",
      name, MakePrintable(stored), MakePrintable(text));
}

void ReadMatrix(const Snapshot& snapshot, const std::string& name, MatrixView out) {
  const auto found = snapshot.deferred_arrays.find(name);
  if (found != snapshot.deferred_arrays.end() && found->second.rows == out.rows &&
      found->second.columns == out.columns) {
    found->second.read(0, out.AsSpan());
  } else {
    CopyRows(RequireMatrix(snapshot.arrays, name, out.rows, out.columns), out);
  }
}

const Matrix& RequireMatrix(const Weights& weights, const std::string& name, size_t row_count,
                            size_t column_count) {
  const auto found = weights.find(name);
  if (found == weights.end()) {
    ThrowInputError("found no matrix {} of shape [{}, {}]", Quote(name), row_count, column_count);
  }
  if (found->second.rows() != row_count || found->second.columns() != column_count) {
    ThrowInputError("matrix {} has shape [{}, {}]; expected [{}, {}]", Quote(name),
                    found->second.rows(), found->second.columns(), row_count, column_count);
  }
  return found->second;
}

}  // namespace adagrow
