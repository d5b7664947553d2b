// The fuzz target for model directories. Checksums reject random corruption, so most inputs are
// edits to a stored model that bypass them: one byte selects the model, then 6 bytes encode each
// edit.
#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "adagrow/explanation.h"
#include "adagrow/html_report.h"
#include "adagrow/onnx.h"
#include "runtime/checkpoint_list.h"
#include "storage/load_model.h"
#include "storage/manifest.h"
#include "storage/safetensors.h"
#include "storage/tensor_files.h"
#include "support/json.h"
#include "tests/fuzz/targets.h"

namespace adagrow::fuzz {
namespace {

namespace fs = std::filesystem;
using Pointer = Json::json_pointer;

struct Edit {
  uint8_t
      field_index;  ///< Selects a manifest field, such as the width of a layer, or a tensor file.
  uint8_t
      occurrence_index;  ///< Selects an occurrence of that field, such as the layer, or a tensor.
  uint8_t action;
  uint8_t value_index;
  uint16_t operand;
};

template <class List>
auto& SelectElement(List& list, size_t index) {
  return *std::next(std::begin(list), static_cast<std::ptrdiff_t>(index % std::size(list)));
}

/// The JSON pointers of a manifest, grouped by their path without array indices.
using PointersByField = std::map<std::string, std::vector<Pointer>>;

void CollectFieldPointers(const Json& json, const Pointer& pointer, const std::string& field_path,
                          PointersByField& pointers_by_field) {
  if (!pointer.empty()) pointers_by_field[field_path].push_back(pointer);
  if (!json.is_structured()) return;
  for (const auto& [key, child] : json.items()) {
    CollectFieldPointers(child, pointer / key, field_path + "/" + (json.is_array() ? "" : key),
                         pointers_by_field);
  }
}

struct SeedModel {
  Json manifest;
  std::vector<std::vector<Pointer>> field_pointers;
};

/// Parses the manifests of the stored models, and copies their files to the scratch directory.
std::vector<SeedModel> LoadSeedModels() {
  std::vector<SeedModel> seed_models;
  for (const char* name :
       {"automatic", "forest", "distilled", "classic", "pool", "streaming", "classic_checkpoint"}) {
    fs::copy(GetStoredModelsDirectory() / name, GetScratchDirectory() / "model",
             fs::copy_options::recursive | fs::copy_options::skip_existing);
    SeedModel& seed_model = seed_models.emplace_back(
        ParseManifest(ReadFile(GetStoredModelsDirectory() / name / kManifestName)));
    PointersByField pointers_by_field;
    CollectFieldPointers(seed_model.manifest, Pointer(), "", pointers_by_field);
    for (auto& [field_path, pointers] : pointers_by_field)
      seed_model.field_pointers.push_back(std::move(pointers));
  }
  return seed_models;
}

void EditTensor(Matrix& tensor, const Edit& edit) {
  constexpr auto kBitPatterns =
      std::to_array<uint32_t>({0, 1, 2, 255, 65'535, 0x3F800000, 0x7F000000, 0x7F800000, 0x7FC00000,
                               0x80000000, 0xBF800000, 0xFFFFFFFF});
  const size_t operation = edit.action / 8;
  if (operation >= 4 && !tensor.AsSpan().empty()) {
    float& value = tensor.AsSpan()[edit.operand % tensor.AsSpan().size()];
    value = std::bit_cast<float>(
        operation % 2 == 0 ? SelectElement(kBitPatterns, operation + edit.value_index)
                           : std::bit_cast<uint32_t>(value) ^ (1U << edit.value_index % 32));
    return;
  }
  const auto choose_size = [&](size_t size) { return edit.operand % (size + 2); };
  Matrix resized_tensor(operation % 2 == 0 ? choose_size(tensor.rows()) : tensor.rows(),
                        operation % 2 == 1 ? choose_size(tensor.columns()) : tensor.columns());
  std::copy_n(tensor.AsSpan().begin(),
              std::min(tensor.AsSpan().size(), resized_tensor.AsSpan().size()),
              resized_tensor.AsSpan().begin());
  tensor = std::move(resized_tensor);
}

/// Writes an edited copy of one tensor file, and makes `manifest` refer to the copy.
void EditFile(Json& manifest, const Edit& edit) {
  const std::set<std::string> files = ListReferencedFiles(manifest);
  if (files.empty()) return;
  const std::string& file = SelectElement(files, edit.field_index);
  Snapshot content = ReadTensorFile(GetScratchDirectory() / "model", file);
  if (content.arrays.empty()) return;
  EditTensor(SelectElement(content.arrays, edit.occurrence_index).second, edit);
  const std::string edited =
      WriteTensorFile(GetScratchDirectory() / "model", "edited", content, Sync::kNo);
  std::string text = manifest.dump();
  manifest = Json::parse(text.replace(text.find(file), file.size(), edited));
}

void EditValue(Json& manifest, const SeedModel& seed_model, const Edit& edit) {
  static const Json kValues = Json::parse(R"([0, 1, 2, 3, -1, 255, 65536, 100000000, 2147483647,
      4294967296, 9223372036854775807, 18446744073709551615, 0.5, 1e300, -1e300, "", "\u001b<", null,
      true, false, [], {}, [0], [1e300, -1]])");
  const std::vector<Pointer>& pointers =
      SelectElement(seed_model.field_pointers, edit.field_index + (edit.action / 8 * 256));
  const Pointer& pointer = SelectElement(pointers, edit.occurrence_index);
  Json& value = manifest.at(pointer);
  Json& parent = manifest.at(pointer.parent_pointer());
  const size_t operation = edit.action % 8;
  if (operation == 1 && value.is_number_unsigned()) {
    value = value.get<uint64_t>() + (edit.value_index % 5) - 2;
  } else if (operation == 2) {
    value = seed_model.manifest.at(SelectElement(pointers, edit.value_index));
  } else if (operation == 3 && parent.is_array()) {
    parent.push_back(Json(value));
  } else if (operation == 4 && parent.is_array()) {
    parent.erase(std::stoul(pointer.back()));
  } else {
    value = SelectElement(kValues, edit.value_index);
  }
}

void ExerciseModel(const Model& model) {
  static const Table kRows =
      ReadTable({GetStoredModelsDirectory() / "new.csv"}).SelectRows(std::vector<size_t>{0, 1, 11});
  const PredictOptions options{.threads = 1};
  TryRun([&] { std::ignore = ToHtml(model.Report(), "title"); });
  TryRun([&] { std::ignore = model.Predict(kRows, options); });
  TryRun([&] { std::ignore = model.PredictSignatures(kRows, options); });
  TryRun([&] { std::ignore = model.Evaluate(kRows, options); });
  TryRun([&] { std::ignore = model.Explain(kRows.SelectRows(std::vector<size_t>{0}), options); });
  TryRun([&] { std::ignore = ToOnnx(model, options); });
}

/// Like `TryRun`, but also catches the exceptions that `LoadManifest` converts to `InputError`.
template <class Action>
bool TryParse(Action action) try {
  return TryRun(action);
} catch (const Json::exception&) {
  return false;
} catch (const MissingLayerKindError&) {
  return false;
}

void ReadEditedModel(const SeedModel& seed_model, std::string_view edits) {
  constexpr size_t kMaxEdits = 4;  // With more edits, almost no model loads.
  if (edits.size() / sizeof(Edit) > kMaxEdits) return;
  Json manifest = seed_model.manifest;
  for (Edit edit{}; edits.size() >= sizeof edit; edits.remove_prefix(sizeof edit)) {
    edits.copy(reinterpret_cast<char*>(&edit), sizeof edit);
    TryParse([&] {
      edit.action % 8 == 0 ? EditFile(manifest, edit) : EditValue(manifest, seed_model, edit);
    });
  }
  Model model;
  const auto try_read = [&](SerializationMode mode) {
    return TryParse([&] {
      model = ToModel(ReadCheckpoint(GetScratchDirectory() / "model", manifest, mode, {}));
    });
  };
  if (edits.size() == 1 && try_read(SerializationMode::kInspect)) std::ignore = model.Report();
  if (try_read(edits.size() == 2 ? SerializationMode::kResume : SerializationMode::kPredict))
    ExerciseModel(model);
  fs::remove_all(GetScratchDirectory() / "model" / "edited");
}

/// Parses `bytes` as each kind of file that is read before checksum validation, or has no checksum.
void ReadUncheckedFiles(std::string_view bytes) {
  TryParse([&] { std::ignore = DecodeSafetensors(bytes); });
  WriteScratchFile(kManifestName, bytes);
  TryRun([&] { std::ignore = InspectModel(GetScratchDirectory()); });
  WriteScratchFile("checkpoint", bytes);
  WriteScratchFile("model.ckpt-5.json", "");
  std::ignore =
      CheckpointList(GetScratchDirectory(), RunConfig({}, {}), 1, GetSystemTimeSource()).GetSteps();
}

}  // namespace

void FuzzModelDirectory(std::string_view bytes) {
  static const std::vector<SeedModel> kSeedModels = LoadSeedModels();
  if (bytes.empty()) return;
  const size_t choice = static_cast<uint8_t>(bytes.front()) % (kSeedModels.size() + 1);
  bytes.remove_prefix(1);
  choice < kSeedModels.size() ? ReadEditedModel(kSeedModels[choice], bytes)
                              : ReadUncheckedFiles(bytes);
}

}  // namespace adagrow::fuzz
