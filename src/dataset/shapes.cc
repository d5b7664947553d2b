#include "dataset/shapes.h"

#include "support/throw_input_error.h"

namespace adagrow {
namespace {

template <class T>
void ValidateArrayShape(const Array2D<T>& array, size_t row_count, size_t column_count,
                        std::string_view name) {
  if (array.rows() == row_count && array.columns() == column_count) return;
  ThrowInputError("the input's {} have shape ({}, {}); expected ({}, {})", name, array.rows(),
                  array.columns(), row_count, column_count);
}

}  // namespace

void ValidateFeatureShapes(const Features& features, const FeatureLayout& layout) {
  const Features expected(layout, 0);
  const size_t row_count = features.numeric.rows();
  ValidateArrayShape(features.numeric, row_count, expected.numeric.columns(), "numeric features");
  ValidateArrayShape(features.bin_coordinates, row_count, expected.bin_coordinates.columns(),
                     "bin coordinates");
  ValidateArrayShape(features.categorical, row_count, expected.categorical.columns(),
                     "categorical features");
  ValidateArrayShape(features.pretrained_logits, row_count, expected.pretrained_logits.columns(),
                     "pretrained logits");
  ValidateArrayShape(features.target_encodings, row_count, expected.target_encodings.columns(),
                     "target encodings");
  if (features.id_lists.column_count != layout.id_lists.size()) {
    ThrowInputError("the input has {} id list features; expected {}",
                    features.id_lists.column_count, layout.id_lists.size());
  }
  const size_t expected_offset_count = IdLists(row_count, layout.id_lists.size()).offsets.size();
  if (features.id_lists.offsets.size() != expected_offset_count) {
    ThrowInputError("the input's id lists have {} offsets; expected {} for {} rows",
                    features.id_lists.offsets.size(), expected_offset_count, row_count);
  }
}

void ValidateLabelShapes(const Examples& examples, const Head& head) {
  const size_t row_count = examples.features.numeric.rows();
  ValidateArrayShape(examples.labels.values, row_count, head.label_width(), "labels");
  ValidateArrayShape(examples.labels.weights, row_count, head.label_width(), "weights");
}

}  // namespace adagrow
