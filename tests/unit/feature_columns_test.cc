#include <gmock/gmock.h>

#include "adagrow/error.h"
#include "features/fingerprint.h"
#include "features/pipeline.h"

namespace adagrow {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

Table MakeBasketTable() {
  return Table({Column("y", {"0", "1", "0"}), Column("tags", {"a|b|a", "", "z"}),
                Column("shares", {"0.5|2|1", "", "3"}), Column("age", {0.1, NAN, 40}),
                Column("slot", {"3", "-1", "9"})});
}

Features TransformDeclaredFeatures(std::vector<FeatureOptions> sections) {
  DataOptions options{.label = "y", .feature = std::move(sections)};
  for (const char* name : {"tags", "shares", "age", "slot"}) options.ignore.emplace_back(name);
  return FeaturePipeline::Fit(MakeBasketTable(), options).Transform(MakeBasketTable(), {}, 1);
}

std::string GetFeatureError(const FeatureOptions& section) try {
  TransformDeclaredFeatures({section});
  return "";
} catch (const InputError& error) {
  return error.what();
}

std::vector<std::pair<uint64_t, float>> GetWeightedIds(const Features& features, size_t row) {
  std::vector<std::pair<uint64_t, float>> ids;
  for (const auto [id, weight] : features.id_lists.AsView()(row, 0)) ids.emplace_back(id, weight);
  return ids;
}

FeatureOptions MakeTagsOptions() {
  return {.kind = FeatureKind::kVocabulary,
          .key = "tags",
          .separator = '|',
          .vocabulary_list = {"b", "a"}};
}

TEST(FeatureColumns, IndicatorsSumWeightsAndAreSortedByName) {
  FeatureOptions tags = MakeTagsOptions();
  tags.weight_key = "shares";
  tags.input = IdInput::kIndicator;
  const Features features = TransformDeclaredFeatures({tags,
                                                       {.kind = FeatureKind::kNumeric,
                                                        .key = "age",
                                                        .default_value = 7,
                                                        .normalizer = Normalizer::kNone}});
  EXPECT_THAT(features.numeric.AsSpan(), ElementsAre(0.1F, 2, 1.5, 7, 0, 0, 40, 0, 0));
}

TEST(FeatureColumns, OutOfVocabularyValueIsDroppedOrDefaulted) {
  FeatureOptions tags = MakeTagsOptions();
  EXPECT_THAT(GetWeightedIds(TransformDeclaredFeatures({tags}), 0),
              ElementsAre(Pair(1, 1), Pair(0, 1), Pair(1, 1)));
  EXPECT_THAT(GetWeightedIds(TransformDeclaredFeatures({tags}), 2), ElementsAre());
  tags.default_value = 1;
  EXPECT_THAT(GetWeightedIds(TransformDeclaredFeatures({tags}), 1), ElementsAre());
  EXPECT_THAT(GetWeightedIds(TransformDeclaredFeatures({tags}), 2), ElementsAre(Pair(1, 1)));
}

TEST(FeatureColumns, BucketsIncludeTheirLowerBoundaryAndExcludeNan) {
  const Features features = TransformDeclaredFeatures(
      {{.kind = FeatureKind::kBucketized, .key = "age", .boundaries = {0.1, 18}}});
  EXPECT_THAT(GetWeightedIds(features, 0), ElementsAre(Pair(1, 1)));
  EXPECT_THAT(GetWeightedIds(features, 1), ElementsAre());
  EXPECT_THAT(GetWeightedIds(features, 2), ElementsAre(Pair(2, 1)));
}

TEST(FeatureColumns, OutOfRangeIdentityIsRejectedOrDefaulted) {
  FeatureOptions slot{.kind = FeatureKind::kIdentity, .key = "slot", .num_buckets = 5};
  EXPECT_THAT(GetFeatureError(slot),
              HasSubstr("row 3, column 'slot': '9' is not an id from 0 to 4"));
  slot.default_value = 0;
  EXPECT_THAT(GetWeightedIds(TransformDeclaredFeatures({slot}), 1), ElementsAre());
  EXPECT_THAT(GetWeightedIds(TransformDeclaredFeatures({slot}), 2), ElementsAre(Pair(0, 1)));
}

TEST(FeatureColumns, CrossHashesTheCartesianProduct) {
  FeatureOptions tags = MakeTagsOptions();
  tags.input = IdInput::kNone;
  tags.num_oov_buckets = 10;
  const FeatureOptions cross{
      .kind = FeatureKind::kCrossed, .keys = {"tags", "slot"}, .hash_bucket_size = 1000};
  if (!HasFarmHash()) {
    EXPECT_THAT(GetFeatureError(cross), HasSubstr("FarmHash"));
    return;
  }
  const auto is_crossed_id = [](uint64_t tag, uint64_t slot) {
    return Pair(CombineCrossHash(CombineCrossHash(kCrossHashKey, tag), slot) % 1000, 1);
  };
  const Features features = TransformDeclaredFeatures({tags, cross});
  EXPECT_THAT(GetWeightedIds(features, 0),
              ElementsAre(is_crossed_id(1, 3), is_crossed_id(0, 3), is_crossed_id(1, 3)));
  EXPECT_THAT(GetWeightedIds(features, 1), ElementsAre());
  EXPECT_THAT(GetWeightedIds(features, 2),
              ElementsAre(is_crossed_id(2 + (ComputeFingerprint64("z") % 10), 9)));
}

TEST(FeatureColumns, RejectsInvalidSections) {
  using enum FeatureKind;
  const std::vector<std::pair<FeatureOptions, std::string>> cases = {
      {{.kind = kHashed, .key = "tags"}, "requires hash_bucket_size"},
      {{.kind = kNumeric, .key = "age", .dimension = 4}, "dimension does not apply"},
      {{.kind = kNumeric, .key = "y"}, "is a label"},
      {{.kind = kNumeric, .key = "shares", .separator = '|', .shape = 3}, "row 3"},
      {{.kind = kBucketized, .key = "age", .boundaries = {1, 1}},
       "boundaries must be strictly increasing"},
      {{.kind = kVocabulary, .key = "tags", .vocabulary_list = {"a", "a"}}, "twice"},
      {{.kind = kIdentity, .key = "slot", .num_buckets = 10, .weight_key = "shares"}, "row 1"}};
  for (const auto& [section, expected_message] : cases)
    EXPECT_THAT(GetFeatureError(section), HasSubstr(expected_message));
}

}  // namespace
}  // namespace adagrow
