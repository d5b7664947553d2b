// The layer that looks up categorical ids in a sparse embedding table.
#include <array>
#include <cmath>

#include "kernels/blas1.h"
#include "kernels/random.h"
#include "kernels/sparse.h"
#include "nn/layer_kinds.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// A categorical or id-list feature, and its row range in the table.
struct Field {
  size_t column;
  uint32_t first_row;
  size_t output_offset;  ///< The index of the field's first output column.
  Combiner combiner = Combiner::kSum;
};

/// Returns the normalization factor for the weights of `ids`. Mean and sqrtn skip weights <= 0.
float ComputeCombinerFactor(Combiner combiner, std::span<const WeightedId> ids) {
  if (combiner == Combiner::kSum) return 1;
  float sum = 0;
  for (const auto [id, weight] : ids) {
    if (weight > 0) sum += combiner == Combiner::kMean ? weight : weight * weight;
  }
  return 1 / (combiner == Combiner::kMean ? sum : std::sqrt(sum));
}

struct FieldSet {
  std::vector<Field> categories;
  std::vector<Field> lists;

  /// Calls `visit(table_row, output_offset, factor)` for each id of example `row`.
  template <class Visit>
  void ForEachId(const FeatureView& features, size_t row, Dropout dropout, Visit visit) const {
    for (size_t position = row * categories.size(); const Field& field : categories) {
      const bool dropped = dropout.rate > 0 && dropout.IsDropped(position++);
      const auto code =
          static_cast<uint32_t>(dropped ? 0 : features.categorical(row, field.column));
      visit(field.first_row + code, field.output_offset, 1.F);
    }
    for (const Field& field : lists) {
      const std::span<const WeightedId> ids = features.id_lists(row, field.column);
      const float factor = ComputeCombinerFactor(field.combiner, ids);
      for (const auto [id, weight] : ids) {
        if (weight > 0 || field.combiner == Combiner::kSum)
          visit(field.first_row + id, field.output_offset, weight * factor);
      }
    }
  }
};

/// Buffers scaled row additions, so that the kernel can prefetch their rows.
class RowAdditionBatcher {
 public:
  RowAdditionBatcher(size_t width, const float* source, float* destination)
      : width_(width), source_(source), destination_(destination) {}

  void Add(const RowTransfer& move) {
    pending_[pending_count_++] = move;
    if (pending_count_ == pending_.size()) Flush();
  }
  void Flush() {
    ScatterAddRows(std::span(pending_).first(std::exchange(pending_count_, 0)), width_, source_,
                   destination_);
  }

 private:
  size_t width_;
  const float* source_;
  float* destination_;
  std::array<RowTransfer, 256> pending_{};
  size_t pending_count_ = 0;
};

class FieldEmbeddingLayer final : public Layer {
 public:
  explicit FieldEmbeddingLayer(const LayerContext& context)
      : width_(CountAt(context.settings, "width")),
        max_norm_(static_cast<float>(NumberAt(context.settings, "max_norm"))),
        dropout_(static_cast<float>(NumberAt(context.settings, "dropout"))),
        table_index_(context.parameters.table_indices().size()) {
    const size_t table_row_count = SelectFields(context);
    if (width_ == 0) ThrowInputError("width must be at least 1, not 0");
    if (table_row_count == 0) {
      ThrowInputError(
          "the embedding table of width {} has 0 rows; expected at least one id feature", width_);
    }
    Parameter table{
        .name = "table", .collect_rows = [fields = fields_](auto& features, auto& rows) {
          for (const Field& field : fields.categories) rows.push_back(field.first_row);
          for (size_t r = 0; r < features.row_count(); ++r)
            fields.ForEachId(features, r, {}, [&](uint32_t row, auto...) { rows.push_back(row); });
        }};
    if (context.settings.contains("range")) {
      table.initializer.uniform = static_cast<float>(NumberAt(context.settings, "range"));
    } else {
      table.initializer.truncated = 1 / std::sqrt(static_cast<float>(width_));
    }
    table_ = context.parameters.Add(table_row_count, width_, std::move(table));
  }

  [[nodiscard]] size_t outputs() const override { return output_width_; }

  void Forward(const Pass& pass, MatrixView out) const override {
    const ConstMatrixView table = table_.In(pass.weights);
    RowAdditionBatcher batcher(width_, table.data, out.data);
    for (size_t r = 0; r < out.rows; ++r) {
      std::ranges::fill(out.GetRow(r), 0.F);
      fields_.ForEachId(pass.features, r, GetDropout(pass),
                        [&](size_t row, size_t output_offset, float factor) {
                          if (max_norm_ > 0) factor *= ComputeClipScale(table.GetRow(row));
                          batcher.Add({row * width_, (r * out.stride) + output_offset, factor});
                        });
    }
    batcher.Flush();
  }

  void Backward(const Pass& pass, MatrixView out_gradient,
                std::span<const MatrixView> /*in_gradients*/) const override {
    const size_t row_count = out_gradient.rows;
    SparseGradient& gradient = pass.table_gradients[table_index_];
    gradient.Clear(std::min(table_.rows, (row_count * fields_.categories.size()) +
                                             pass.features.id_lists.CountIds(row_count)));
    RowAdditionBatcher batcher(width_, out_gradient.data, gradient.values().data);
    for (size_t r = 0; r < row_count; ++r) {
      fields_.ForEachId(pass.features, r, GetDropout(pass),
                        [&](uint32_t row, size_t output_offset, float factor) {
                          batcher.Add({(r * out_gradient.stride) + output_offset,
                                       gradient.FindOrInsertRow(row) * width_, factor});
                        });
    }
    batcher.Flush();
    for (size_t i = 0; max_norm_ > 0 && i < gradient.rows().size(); ++i)
      BackpropagateClipping(table_.In(pass.weights).GetRow(gradient.rows()[i]),
                            gradient.values().GetRow(i));
  }

 private:
  /// Fills `fields_` with the fields that share this table, and returns the table's row count.
  size_t SelectFields(const LayerContext& context) {
    const bool linear = NumberAt(context.settings, "linear") != 0;
    const size_t default_width = CountAt(context.settings, "usual_width");
    size_t table_row_count = 0;
    const auto add_field = [&](std::vector<Field>& fields, size_t column, const IdList& list) {
      const size_t width = list.dimension > 0 ? list.dimension : default_width;
      if (!linear && (width != width_ || list.max_norm != max_norm_)) return;
      fields.push_back({column, static_cast<uint32_t>(table_row_count), linear ? 0 : output_width_,
                        linear ? Combiner::kSum : list.combiner});
      output_width_ = fields.back().output_offset + width_;
      table_row_count += list.id_count;
      if (table_row_count >= UINT32_MAX) {
        ThrowInputError("the embedding table would have at least {} rows; expected fewer than {}",
                        table_row_count, UINT32_MAX);
      }
    };
    const FeatureLayout& layout = context.layout;
    for (size_t j = 0; layout.has_sparse_embeddings && j < layout.cardinalities.size(); ++j)
      add_field(fields_.categories, j, {.id_count = layout.cardinalities[j]});
    for (size_t j = 0; j < layout.id_lists.size(); ++j)
      add_field(fields_.lists, j, layout.id_lists[j]);
    return table_row_count;
  }

  [[nodiscard]] Dropout GetDropout(const Pass& pass) const {
    return {.rate = pass.training ? dropout_ : 0, .key = static_cast<uint32_t>(pass.seed)};
  }

  /// Returns the factor, at most 1, that clips the L2 norm of `row` to `max_norm_`.
  [[nodiscard]] float ComputeClipScale(std::span<const float> row) const {
    return max_norm_ /
           std::max(max_norm_, static_cast<float>(std::sqrt(ComputeDotProduct(row, row))));
  }

  /// If `row` is clipped, scales `gradient` and removes its component parallel to `row`.
  void BackpropagateClipping(std::span<const float> row, std::span<float> gradient) const {
    const float clip_scale = ComputeClipScale(row);
    if (clip_scale == 1) return;
    Axpby(-clip_scale *
              static_cast<float>(ComputeDotProduct(row, gradient) / ComputeDotProduct(row, row)),
          row, clip_scale, gradient);
  }

  size_t width_;
  float max_norm_;
  float dropout_;
  size_t table_index_;  ///< The index in `Parameters::table_indices()`.
  FieldSet fields_;
  size_t output_width_ = 0;
  Slot table_;
};

}  // namespace

LayerKind MakeFieldEmbeddingLayerKind() {
  return {"adagrow.fields", [](const LayerContext& context) {
            return std::make_unique<FieldEmbeddingLayer>(context);
          }};
}

}  // namespace adagrow
