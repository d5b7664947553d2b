// Tests manifests that have a valid checksum but an invalid value.
#include <fstream>

#include "storage/load_model.h"
#include "storage/manifest.h"
#include "support/files.h"
#include "support/json.h"
#include "tests/fuzz/targets.h"
#include "tests/unit/helpers.h"

namespace adagrow {
namespace {

struct ManifestEdit {
  const char* model;
  const char* json_pointer;
  const char* value;
};

TEST(CorruptManifest, InvalidValueWithValidChecksumIsRejected) {
  const TemporaryDirectory directory;
  std::filesystem::copy(fuzz::GetStoredModelsDirectory(), directory / "stored",
                        std::filesystem::copy_options::recursive);
  for (const ManifestEdit& edit : {
           ManifestEdit{"classic", "/columns/inferred/5/scalers/2/edges/0", "19884"},
           {"streaming", "/label/0/head/auc_thresholds", "4294967296"},
           {"forest", "/label/0/class_separator", "1e300"},
           {"automatic", "/history/0/best_candidate_index", "2147483647"},
       }) {
    const std::filesystem::path file = directory / "stored" / edit.model / kManifestName;
    Json manifest =
        ParseManifest(ReadFile(fuzz::GetStoredModelsDirectory() / edit.model / kManifestName));
    const auto load = [&] {
      std::ofstream(file) << SerializeManifest(manifest);
      std::ignore = LoadManifest(file, SerializationMode::kPredict, {});
    };
    load();
    manifest.at(Json::json_pointer(edit.json_pointer)) = Json::parse(edit.value);
    EXPECT_THROW(load(), CorruptModelError) << edit.json_pointer;
  }
}

}  // namespace
}  // namespace adagrow
