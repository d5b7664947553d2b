// Options of streaming training and of feature columns. Their help texts and defaults are in the
// schema: see options.h.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "adagrow/choices.h"

namespace adagrow {

/// A network architecture for click-through rate (CTR) prediction.
enum class CtrArchitecture : uint8_t { kWideDeep, kDeepFm, kDcn, kMmoe };
constexpr auto GetEnumNames(CtrArchitecture /*any*/) {
  return std::to_array<std::string_view>({"wide_deep", "deepfm", "dcnv2", "mmoe"});
}

struct StreamOptions {
  std::vector<CtrArchitecture> builders;
  std::vector<size_t> hidden_units;
  std::optional<size_t> embedding_width;
  std::optional<size_t> hash_buckets;
  std::optional<OptimizerKind> table_optimizer;
  std::optional<double> table_learning_rate;
  std::optional<size_t> shuffle_buffer;
  std::string user;  ///< The column by which `gauc` groups rows.
};

enum class FeatureKind : uint8_t {
  kNumeric,
  kBucketized,
  kVocabulary,
  kHashed,
  kIdentity,
  kCrossed
};
constexpr auto GetEnumNames(FeatureKind /*any*/) {
  return std::to_array<std::string_view>(
      {"numeric", "bucketized", "vocabulary", "hashed", "identity", "crossed"});
}

enum class Normalizer : uint8_t { kRobust, kLog, kNone };
constexpr auto GetEnumNames(Normalizer /*any*/) {
  return std::to_array<std::string_view>({"robust", "log", "none"});
}

/// How a network encodes a feature's ids. With kNone, the feature is used only in crosses.
enum class IdInput : uint8_t { kEmbedding, kIndicator, kNone };
constexpr auto GetEnumNames(IdInput /*any*/) {
  return std::to_array<std::string_view>({"embedding", "indicator", "none"});
}

/// Unlike a string, an integer enters a cross unhashed, and the integer -1 means missing.
enum class IdType : uint8_t { kString, kInteger };
constexpr auto GetEnumNames(IdType /*any*/) {
  return std::to_array<std::string_view>({"string", "integer"});
}

/// One `[[feature]]` section. The field names are those of TensorFlow's feature columns.
struct FeatureOptions {
  std::optional<std::string> name;
  std::optional<FeatureKind> kind;
  std::optional<std::string> key;  ///< The input column.
  std::vector<std::string> keys;   ///< For a cross: the input columns and features.
  std::optional<char> separator;   ///< Delimiter between the values of a multi-valued cell.
  std::optional<IdType> dtype;
  std::optional<double> default_value;

  std::optional<size_t> shape;
  std::optional<Normalizer> normalizer;
  std::vector<double> boundaries;
  std::vector<std::string> vocabulary_list;
  std::optional<std::filesystem::path> vocabulary_file;
  std::optional<size_t> num_oov_buckets;
  std::optional<size_t> hash_bucket_size;
  std::optional<uint64_t> hash_key;
  std::optional<size_t> num_buckets;

  std::optional<std::string> weight_key;
  std::optional<IdInput> input;
  std::optional<size_t> dimension;
  std::optional<Combiner> combiner;
  std::optional<double> max_norm;
};

}  // namespace adagrow
