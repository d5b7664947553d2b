// Replays the ids that hashed and crossed feature columns compute from table cells.
#include "features/feature_columns.h"
#include "features/fingerprint.h"
#include "tests/conformance/case_checker.h"

namespace adagrow::conformance {

void ReplayHashing(const Json& test_case, CaseChecker& checker) {
  if (!HasFarmHash()) return;
  const bool is_cross = test_case.at("kind") == "cross";
  FeatureColumn feature{.name = "feature",
                        .kind = is_cross ? FeatureKind::kCrossed : FeatureKind::kHashed,
                        .bucket_count = test_case.at("buckets"),
                        .hash_key = test_case.value("hash_key", kCrossHashKey)};
  std::vector<Column> columns;
  for (const Json& value :
       is_cross ? test_case.at("values") : Json::array({test_case.at("value")})) {
    feature.keys.push_back(std::to_string(columns.size()));
    feature.types.push_back(value.is_string() ? IdType::kString : IdType::kInteger);
    columns.emplace_back(feature.keys.back())
        .Append(value.is_string() ? value.get<std::string>() : value.dump());
  }
  if (test_case.contains("fingerprint64")) {
    checker.ExpectEqual("fingerprint64",
                        std::to_string(ComputeFingerprint64(columns[0].GetText(0))),
                        test_case.at("fingerprint64"));
  }
  IdLists lists(1, 1);
  FeatureColumns({feature}).Transform(Table(std::move(columns)), {}, lists);
  checker.ExpectEqual("id", lists.ids.at(0).id, test_case.at("expect"));
}

}  // namespace adagrow::conformance
