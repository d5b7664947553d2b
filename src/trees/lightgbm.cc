#include "trees/lightgbm.h"

#include <LightGBM/c_api.h>
#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <stdexcept>

#include "support/alignment.h"
#include "trees/lightgbm_library.h"

namespace adagrow {
namespace {

using Handle = std::unique_ptr<void, int (*)(void*)>;

constexpr size_t kRoundsPerSerialization = 64;
constexpr double kMinLeftFraction = 1e-7;  // 1 minus this is still below 1 in single precision.

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is a declarator.
#define ADAGROW_LIGHTGBM_FUNCTION(name) \
  decltype(&LGBM_##name) name =         \
      reinterpret_cast<decltype(&LGBM_##name)>(FindLightGbmFunction("LGBM_" #name))
// NOLINTEND(bugprone-macro-parentheses)

/// The functions of the C API. A direct call would reach the host program's instance of LightGBM.
struct LightGbmFunctions {
  ADAGROW_LIGHTGBM_FUNCTION(BoosterAddValidData);
  ADAGROW_LIGHTGBM_FUNCTION(BoosterCreate);
  ADAGROW_LIGHTGBM_FUNCTION(BoosterFree);
  ADAGROW_LIGHTGBM_FUNCTION(BoosterGetCurrentIteration);
  ADAGROW_LIGHTGBM_FUNCTION(BoosterGetPredict);
  ADAGROW_LIGHTGBM_FUNCTION(BoosterSaveModelToString);
  ADAGROW_LIGHTGBM_FUNCTION(BoosterUpdateOneIterCustom);
  ADAGROW_LIGHTGBM_FUNCTION(DatasetCreateByReference);
  ADAGROW_LIGHTGBM_FUNCTION(DatasetCreateFromMat);
  ADAGROW_LIGHTGBM_FUNCTION(DatasetFree);
  ADAGROW_LIGHTGBM_FUNCTION(DatasetPushRows);
  ADAGROW_LIGHTGBM_FUNCTION(GetLastError);
};

#undef ADAGROW_LIGHTGBM_FUNCTION

const LightGbmFunctions& GetLightGbm() {
  static const LightGbmFunctions functions;
  return functions;
}

void ValidateLightGbmStatus(int status) {
  if (status != 0)
    throw std::runtime_error(
        fmt::format("LightGBM failed with status {}: {}", status, GetLightGbm().GetLastError()));
}

std::string AddFixedParameters(const std::string& parameters, size_t output_count) {
  return fmt::format(
      "objective=custom metric=none num_class={} num_threads=1 verbosity=-1 deterministic=true "
      "force_col_wise=true use_missing=false feature_pre_filter=false "
      "bin_construct_sample_cnt=20000 {}",
      output_count, parameters);
}

Handle MakeDataset(ConstMatrixView rows, const std::string& parameters) {
  void* dataset = nullptr;
  ValidateLightGbmStatus(GetLightGbm().DatasetCreateFromMat(
      rows.AsSpan().data(), C_API_DTYPE_FLOAT32, static_cast<int32_t>(rows.rows),
      static_cast<int32_t>(rows.columns), 1, parameters.c_str(), nullptr, &dataset));
  return {dataset, GetLightGbm().DatasetFree};
}

bool HasDistinctRows(ConstMatrixView rows) {
  for (size_t r = 1; r < rows.rows; ++r) {
    if (!std::ranges::equal(rows.GetRow(r), rows.GetRow(0))) return true;
  }
  return false;
}

/// Builds a dataset of `rows` with the bins of `reference`. Returns null if `source` cancels it.
Handle BuildDatasetInBlocks(const Booster::DataSource& source, std::span<const size_t> rows,
                            void* reference) {
  void* dataset = nullptr;
  ValidateLightGbmStatus(
      GetLightGbm().DatasetCreateByReference(reference, std::ssize(rows), &dataset));
  Handle owner(dataset, GetLightGbm().DatasetFree);
  for (size_t first = 0; first < rows.size(); first += source.rows_per_block) {
    if (!source.should_continue()) return {nullptr, nullptr};
    const Matrix block =
        source.read_rows(rows.subspan(first, std::min(source.rows_per_block, rows.size() - first)));
    ValidateLightGbmStatus(GetLightGbm().DatasetPushRows(
        dataset, block.AsSpan().data(), C_API_DTYPE_FLOAT32, static_cast<int32_t>(block.rows()),
        static_cast<int32_t>(block.columns()), static_cast<int32_t>(first)));
  }
  return owner;
}

Handle MakeBooster(void* training, void* held_out, const std::string& parameters) {
  void* booster = nullptr;
  ValidateLightGbmStatus(GetLightGbm().BoosterCreate(training, parameters.c_str(), &booster));
  Handle owner(booster, GetLightGbm().BoosterFree);
  ValidateLightGbmStatus(GetLightGbm().BoosterAddValidData(booster, held_out));
  return owner;
}

void TransposeToVector(ConstMatrixView source, std::vector<float>& destination) {
  destination.resize(source.rows * source.columns);
  Transpose(source, {destination.data(), source.columns, source.rows});
}

/// Parses the numbers on the line "key=..." of one tree in LightGBM's text model format.
template <class T>
std::vector<T> ParseTreeField(std::string_view tree, std::string_view key) {
  const size_t offset = tree.find(fmt::format("\n{}=", key));
  if (offset == std::string_view::npos)
    throw std::runtime_error(fmt::format("LightGBM's model text has no tree field '{}'", key));
  std::string_view line = tree.substr(offset + key.size() + 2);
  line = line.substr(0, line.find('\n'));
  std::vector<T> values;
  for (const char* next = line.begin(); next < line.end(); ++next) {
    next = std::from_chars(next, line.end(), values.emplace_back()).ptr;
  }
  return values;
}

/// Returns the largest float <= `threshold`, which splits float inputs identically.
float RoundDownToFloat(double threshold) {
  const auto nearest = static_cast<float>(threshold);
  return nearest > threshold ? std::nextafter(nearest, -HUGE_VALF) : nearest;
}

/// LightGBM encodes node and leaf indices as a flat forest does, but relative to each tree.
void WriteTree(std::string_view tree, size_t output, ForestWriter& writer) {
  const auto first_node = static_cast<int>(writer.node_count());
  const auto first_leaf = static_cast<int>(writer.leaf_count());
  const auto to_forest_index = [&](int child) {
    return child >= 0 ? child + first_node : child - first_leaf;
  };
  const auto leaves = ParseTreeField<double>(tree, "leaf_value");
  for (const double value : leaves) writer.AddLeaf(std::array{static_cast<float>(value)});
  const auto columns = ParseTreeField<size_t>(tree, "split_feature");
  const auto thresholds = ParseTreeField<double>(tree, "threshold");
  const auto left = ParseTreeField<int>(tree, "left_child");
  const auto right = ParseTreeField<int>(tree, "right_child");
  const auto node_row_counts = ParseTreeField<double>(tree, "internal_count");
  const auto leaf_row_counts = ParseTreeField<double>(tree, "leaf_count");
  for (size_t i = 0; i + 1 < leaves.size(); ++i) {
    writer.SetChildren(writer.AddNode(columns.at(i), RoundDownToFloat(thresholds.at(i))),
                       to_forest_index(left.at(i)), to_forest_index(right.at(i)));
    const double left_row_count = left[i] >= 0
                                      ? node_row_counts.at(static_cast<size_t>(left[i]))
                                      : leaf_row_counts.at(static_cast<size_t>(-1 - left[i]));
    writer.AddLeftFraction(
        static_cast<float>(std::clamp(left_row_count / std::max(node_row_counts.at(i), 1.0),
                                      kMinLeftFraction, 1 - kMinLeftFraction)));
  }
  writer.AddTree(to_forest_index(leaves.size() > 1 ? 0 : -1), output);
}

}  // namespace

Booster::Booster(const DataSource& source, std::span<const size_t> training,
                 std::span<const size_t> held_out, size_t output_count,
                 const std::string& parameters)
    : output_count_(output_count),
      scores_(std::max(training.size(), held_out.size()) * output_count) {
  const std::string all_parameters = AddFixedParameters(parameters, output_count);
  const size_t stride = RoundUp(training.size(), source.rows_per_block) / source.rows_per_block;
  std::vector<size_t> sample;
  for (size_t i = 0; i < training.size(); i += stride) sample.push_back(training[i]);
  if (const Matrix columns = source.read_rows(sample); HasDistinctRows(columns))
    training_dataset_ = MakeDataset(columns, all_parameters);
  if (training_dataset_ && stride > 1)
    training_dataset_ = BuildDatasetInBlocks(source, training, training_dataset_.get());
  if (!training_dataset_) return;
  held_out_dataset_ = BuildDatasetInBlocks(source, held_out, training_dataset_.get());
  if (held_out_dataset_)
    booster_ = MakeBooster(training_dataset_.get(), held_out_dataset_.get(), all_parameters);
}

void Booster::TrainRound(ConstMatrixView gradient, ConstMatrixView hessian) {
  if (output_count_ > 1) {
    TransposeToVector(gradient, gradient_);
    TransposeToVector(hessian, hessian_);
  }
  int finished = 0;
  ValidateLightGbmStatus(GetLightGbm().BoosterUpdateOneIterCustom(
      booster_.get(), output_count_ > 1 ? gradient_.data() : gradient.data,
      output_count_ > 1 ? hessian_.data() : hessian.data, &finished));
}

size_t Booster::GetRoundCount() const {
  int round_count = 0;
  ValidateLightGbmStatus(GetLightGbm().BoosterGetCurrentIteration(booster_.get(), &round_count));
  return static_cast<size_t>(round_count);
}

void Booster::Predict(bool is_held_out, ConstMatrixView initial_logits, MatrixView out) {
  int64_t length = 0;
  ValidateLightGbmStatus(GetLightGbm().BoosterGetPredict(booster_.get(), is_held_out ? 1 : 0,
                                                         &length, scores_.data()));
  for (size_t c = 0; c < output_count_; ++c) {
    for (size_t r = 0; r < out.rows; ++r)
      out(r, c) = initial_logits(r, c) + static_cast<float>(scores_[(c * out.rows) + r]);
  }
}

std::string Booster::SerializeRounds(size_t first_round, size_t round_count) const {
  // LightGBM serializes the whole model to report its length, so a large buffer avoids a retry.
  std::string text((round_count * output_count_ * 32'768) + 65'536, '\0');
  for (int64_t length = 0;; text.resize(static_cast<size_t>(length))) {
    ValidateLightGbmStatus(GetLightGbm().BoosterSaveModelToString(
        booster_.get(), static_cast<int>(first_round), static_cast<int>(round_count), 0,
        std::ssize(text), &length, text.data()));
    if (length <= std::ssize(text)) return text;
  }
}

void Booster::WriteTrees(size_t round_count, ForestWriter& writer) const {
  for (size_t first = 0; first < round_count; first += kRoundsPerSerialization) {
    const size_t batch_round_count = std::min(kRoundsPerSerialization, round_count - first);
    const std::string text = SerializeRounds(first, batch_round_count);
    std::string_view rest = text;
    for (size_t tree = 0; tree < batch_round_count * output_count_; ++tree) {
      rest.remove_prefix(rest.find("\nTree=") + 1);
      WriteTree(rest, tree % output_count_, writer);
    }
  }
}

}  // namespace adagrow
