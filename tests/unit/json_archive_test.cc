// Tests JSON serialization through JsonArchive, and the checksum of the fitted transforms.
#include "storage/json_archive.h"

#include "storage/transform_json.h"
#include "support/json.h"
#include "tests/unit/helpers.h"

namespace adagrow {
namespace {

struct ArchivedItem {
  int16_t level = 0;
  uint64_t hash = 0;
  float weight = 0;
  bool is_enabled = false;
  Task task = Task::kRegression;
  std::optional<std::string> comment;

  bool operator==(const ArchivedItem&) const = default;
};

struct ArchivedDocument {
  std::map<std::string, std::vector<ArchivedItem>> groups;
  std::vector<std::vector<double>> values;

  bool operator==(const ArchivedDocument&) const = default;
};

void Serialize(const JsonArchive& archive, ArchivedItem& item) {
  archive.Field("level", item.level);
  archive.Field("hash", item.hash);
  archive.Field("weight", item.weight);
  archive.Field("enabled", item.is_enabled);
  archive.Field("task", item.task);
  archive.Field("comment", item.comment);
}

void Serialize(const JsonArchive& archive, ArchivedDocument& document) {
  archive.Field("groups", document.groups);
  archive.Field("values", document.values);
}

ArchivedItem SampleArchivedItem(Random& random) {
  ArchivedItem item{.level = static_cast<int16_t>(random.SampleBits()),
                    .hash = random.SampleBits(),
                    .weight = random.SampleNormal(),
                    .is_enabled = random.SampleIndex(2) == 0,
                    .task = static_cast<Task>(random.SampleIndex(GetEnumNames(Task{}).size()))};
  if (random.SampleIndex(2) == 0)
    item.comment = "\"caf\u00e9\"\n" + std::to_string(random.SampleBits());
  return item;
}

ArchivedDocument SampleArchivedDocument(Random& random) {
  ArchivedDocument document;
  for (size_t group_count = random.SampleIndex(4); group_count > 0; --group_count) {
    std::vector<ArchivedItem>& items = document.groups["group " + std::to_string(group_count)];
    items.resize(random.SampleIndex(4));
    for (ArchivedItem& item : items) item = SampleArchivedItem(random);
  }
  document.values.resize(random.SampleIndex(4));
  for (std::vector<double>& row : document.values) {
    row.resize(random.SampleIndex(4));
    for (double& value : row) value = std::exp(50.0 * random.SampleNormal());
  }
  return document;
}

TEST(JsonArchive, NestedValuesRoundTripThroughText) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Random random(seed);
    const ArchivedDocument expected = SampleArchivedDocument(random);
    Json written;
    JsonArchive::ForWriting(written).Write(expected);
    const Json parsed = Json::parse(written.dump());
    EXPECT_TRUE(JsonArchive::ForReading(parsed).Read<ArchivedDocument>() == expected)
        << "seed " << seed << ": " << written.dump();
  }
}

/// Holds a valid document, which each test corrupts at $.groups.a[1].
struct JsonArchiveErrorTest : testing::Test {
  JsonArchiveErrorTest() {
    ArchivedDocument document;
    document.groups["a"].resize(2);
    JsonArchive::ForWriting(json).Write(document);
  }

  Json& GetItemJson() { return json.at("groups").at("a").at(1); }

  [[nodiscard]] auto MakeReader() const {
    return [this] { return JsonArchive::ForReading(json).Read<ArchivedDocument>(); };
  }

  Json json;
};

TEST_F(JsonArchiveErrorTest, MissingKeyErrorNamesThePathAndTheKey) {
  GetItemJson().erase("weight");
  EXPECT_THAT(MakeReader(), ThrowsInputError("$.groups.a[1] "));
  EXPECT_THAT(MakeReader(), ThrowsInputError("'weight'"));
}

TEST_F(JsonArchiveErrorTest, WrongTypeErrorNamesThePathAndTheExpectedType) {
  GetItemJson()["weight"] = true;
  EXPECT_THAT(MakeReader(), ThrowsInputError("$.groups.a[1].weight is 'true'; expected a number"));
}

TEST_F(JsonArchiveErrorTest, OutOfRangeIntegerErrorNamesThePathAndTheRange) {
  for (const int level : {-32'768, 32'767}) {
    GetItemJson()["level"] = level;
    EXPECT_EQ(MakeReader()().groups.at("a").at(1).level, level);
  }
  for (const int level : {-32'769, 32'768}) {
    GetItemJson()["level"] = level;
    EXPECT_THAT(MakeReader(), ThrowsInputError("$.groups.a[1].level is '" + std::to_string(level) +
                                               "'; expected an integer from -32768 to 32767"));
  }
  GetItemJson()["level"] = 0;
  GetItemJson()["hash"] = -1;
  EXPECT_THAT(MakeReader(), ThrowsInputError("$.groups.a[1].hash is '-1'"));
}

TEST(TransformChecksum, IgnoresNotesButNotVocabularies) {
  LabelSource label{.spec = {.task = Task::kBinary, .label_vocabulary = {"no", "yes"}},
                    .label_columns = {"y"}};
  ColumnSpec column{.name = "color",
                    .kind = ColumnKind::kCategorical,
                    .vocabulary = Vocabulary({"red", "green", "blue"})};
  const auto compute_checksum = [&] {
    return ComputeTransformChecksum(
        {.label = LabelSet(std::vector{label}), .pipeline = FeaturePipeline(std::vector{column})});
  };
  const std::string original = compute_checksum();

  label.note = "a label note";
  column.note = "a column note";
  EXPECT_EQ(compute_checksum(), original);

  column.vocabulary = Vocabulary({"red", "green", "black"});
  const std::string with_other_categories = compute_checksum();
  EXPECT_NE(with_other_categories, original);

  label.spec.label_vocabulary = {"yes", "no"};
  EXPECT_NE(compute_checksum(), with_other_categories);
}

}  // namespace
}  // namespace adagrow
