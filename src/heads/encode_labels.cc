// Validation and encoding of typed tensors as a head's labels and weights.
#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "heads/single_head.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

size_t CountTensorRows(const Tensor& tensor) {
  return std::visit([](const auto& grid) { return grid.rows(); }, tensor);
}

Array2D<double> ConvertTensorToDouble(const Tensor& tensor, std::string_view tensor_name) {
  if (const auto* integers = std::get_if<Array2D<int64_t>>(&tensor))
    return CopyMatrixAs<double>(integers->AsView());
  if (const auto* reals = std::get_if<Array2D<double>>(&tensor)) return *reals;
  ThrowInputError("{} must be numbers, not strings", tensor_name);
}

void ValidateLabelWidth(size_t actual, size_t expected) {
  if (actual != expected) {
    ThrowInputError("labels must have {}, not {}", FormatCount(expected, "column"), actual);
  }
}

void EncodeStringLabels(const HeadSpec& spec, const Array2D<std::string>& names, MatrixView out) {
  const bool is_multilabel = spec.task == Task::kMultilabel;
  if (!is_multilabel) ValidateLabelWidth(names.columns(), 1);
  const std::vector<std::string> classes = GetClassNames(spec);
  std::unordered_map<std::string_view, size_t> ids;
  for (const std::string& name : classes) ids.emplace(name, ids.size());
  for (size_t r = 0; r < out.rows; ++r) {
    for (const std::string& name : names.AsView().GetRow(r)) {
      if (is_multilabel && name.empty()) continue;
      const auto id = ids.find(name);
      if (id == ids.end()) {
        ThrowInputError("the label {} of row {} is not one of the classes {}", Quote(name), r + 1,
                        QuoteList(classes));
      }
      out(r, is_multilabel ? id->second : 0) = is_multilabel ? 1 : static_cast<float>(id->second);
    }
  }
}

void EncodeNumericLabels(const HeadSpec& spec, const Tensor& labels, MatrixView out) {
  const Array2D<double> numbers =
      ConvertTensorToDouble(labels, "labels without a label_vocabulary");
  ValidateLabelWidth(numbers.columns(), out.columns);
  LabelRange range = GetLabelRange(spec.task);
  if (spec.task == Task::kMulticlass) {
    if (!std::holds_alternative<Array2D<int64_t>>(labels)) {
      ThrowInputError("class ids must be integers, not floating-point numbers");
    }
    range.max_value = static_cast<double>(spec.dimension - 1);
  }
  for (size_t r = 0; r < out.rows; ++r) {
    for (size_t c = 0; c < out.columns; ++c) {
      const double label = numbers(r, c);
      if (spec.task == Task::kMultilabel && label != 0 && label != 1) {
        ThrowInputError("the label {} of row {} is neither 0 nor 1", label, r + 1);
      }
      if (!range.Contains(label)) {
        if (spec.task == Task::kMulticlass) {
          ThrowInputError("the label {} of row {} is not a class id from 0 to {}", label, r + 1,
                          spec.dimension - 1);
        }
        ThrowInputError("the label {} of row {} is not a {}", label, r + 1, range.description);
      }
      out(r, c) = GetLabelScaler(spec, c).Standardize(label);
    }
  }
}

void EncodeLabelTensor(const HeadSpec& spec, const Tensor& labels, MatrixView out) {
  if (CountTensorRows(labels) != out.rows) {
    ThrowInputError("labels must have {}, not {}", FormatCount(out.rows, "row"),
                    CountTensorRows(labels));
  }
  const auto* names = std::get_if<Array2D<std::string>>(&labels);
  const bool has_vocabulary = !spec.label_vocabulary.empty();
  if (names != nullptr && (has_vocabulary || spec.task == Task::kMultilabel)) {
    EncodeStringLabels(spec, *names, out);
  } else if (has_vocabulary && spec.task != Task::kMultilabel) {
    ThrowInputError("labels must be strings, not numbers, since label_vocabulary is set");
  } else {
    EncodeNumericLabels(spec, labels, out);
  }
}

void EncodeWeightTensor(const HeadSpec& spec, const Tensor& tensor, MatrixView out) {
  const Array2D<double> weights = ConvertTensorToDouble(tensor, "weights");
  const bool is_per_dimension = HasLossPerDimension(spec.task) && weights.columns() == out.columns;
  if (weights.rows() != out.rows || (weights.columns() != 1 && !is_per_dimension)) {
    ThrowInputError("weights have shape [{}, {}]; expected [{}, 1], one weight per row{}",
                    weights.rows(), weights.columns(), out.rows,
                    HasLossPerDimension(spec.task) && out.columns > 1
                        ? fmt::format(", or [{}, {}], one per label", out.rows, out.columns)
                        : "");
  }
  for (size_t r = 0; r < out.rows; ++r) {
    for (size_t c = 0; c < out.columns; ++c) {
      const double weight = weights(r, is_per_dimension ? c : 0);
      if (std::isnan(weight) || weight < 0 || weight > std::numeric_limits<float>::max()) {
        ThrowInputError("the weight {} of row {} is not a finite number of at least 0", weight,
                        r + 1);
      }
      out(r, c) = static_cast<float>(weight);
    }
  }
}

}  // namespace

Labels Head::EncodeLabels(const Tensor& labels, const std::optional<Tensor>& weights) const {
  if (is_multi_) {
    ThrowInputError("the multi-head {} requires labels keyed by head name, not a single tensor",
                    Quote(name()));
  }
  return EncodeLabels(NamedTensors{{name(), labels}},
                      weights ? NamedTensors{{name(), *weights}} : NamedTensors{});
}

Labels Head::EncodeLabels(const NamedTensors& labels, const NamedTensors& weights) const {
  for (const NamedTensors* tensors : {&labels, &weights}) {
    for (const auto& [key, tensor] : *tensors) {
      if (!std::ranges::contains(parts(), key, &HeadPart::name)) {
        ThrowInputError("{} have the key {}, which is not the name of a head",
                        tensors == &labels ? "labels" : "weights", Quote(key));
      }
    }
  }
  const size_t row_count = labels.empty() ? 0 : CountTensorRows(labels.begin()->second);
  Labels encoded{Matrix(row_count, label_width_), Matrix(row_count, label_width_)};
  std::ranges::fill(encoded.weights.AsSpan(), 1);
  for (const HeadPart& part : parts()) try {
      const auto slice_part = [&](Matrix& matrix) {
        return matrix.AsView().SliceColumns(part.label_offset, part.label_width);
      };
      if (!labels.contains(part.name)) ThrowInputError("labels have no entry for this head");
      EncodeLabelTensor(part.spec, labels.at(part.name), slice_part(encoded.values));
      if (weights.contains(part.name)) {
        EncodeWeightTensor(part.spec, weights.at(part.name), slice_part(encoded.weights));
      }
    } catch (const InputError& error) {
      if (part.name.empty()) throw;
      ThrowInputError("head {}: {}", Quote(part.name), error.what());
    }
  return encoded;
}

}  // namespace adagrow
