#include "server/model_versions.h"

#include "model/inference_model.h"
#include "model/training_state.h"
#include "storage/manifest.h"
#include "support/digits.h"
#include "support/file_system.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::minutes kMaxRetryDelay{1};

}  // namespace

ModelVersions::ModelVersions(fs::path path, ServeOptions options)
    : path_(std::move(path)), options_(std::move(options)) {
  ValidatePath(path_, "the model");
  const std::vector<Source> sources = ListSources();
  for (const Source& source : sources) {
    try {
      LoadAsLatest(source);
      break;
    } catch (const InputError& error) {
      if (&source == &sources.back()) throw;
      Log(error.what());
    }
  }
  for (const auto& [label, version] : options_.version_labels) {
    const auto source = std::ranges::find(sources, version, &Source::version);
    if (source == sources.end()) {
      ThrowInputError("--version-label {}: {} has no export numbered {}", Quote(label),
                      MakePrintable(path_.string()), version);
    }
    const std::vector<ModelPointer> loaded = GetAll();
    const auto match = std::ranges::find(loaded, version, &ServedModel::version);
    models_by_label_[label] = match != loaded.end() ? *match : Load(*source);
    if (!models_by_label_[label])
      ThrowInputError("--version-label {}: version {} has not finished training", Quote(label),
                      version);
  }
}

std::vector<ModelVersions::Source> ModelVersions::ListSources() const {
  std::vector<Source> sources;
  if (!PathExists(path_ / kManifestName)) {
    for (const auto& entry : ListDirectoryEntries(path_)) {
      const auto number = ParseDigits<int64_t>(entry.path.filename().string());
      if (!number) continue;
      if (std::string manifest_version = GetFileVersion(entry.path / kManifestName);
          !manifest_version.empty())
        sources.push_back({entry.path, number, std::move(manifest_version)});
    }
  }
  std::ranges::sort(sources, std::greater{}, &Source::version);
  if (sources.empty()) sources.push_back({path_, {}, GetFileVersion(path_ / kManifestName)});
  return sources;
}

ModelVersions::ModelPointer ModelVersions::Load(const Source& source) const {
  const ModelPointer current = GetLatest();
  const int64_t version = source.version.value_or(current ? current->version() + 1 : 1);
  Model model = Model::Load(source.path, options_.load);
  // Skip an unfinished run: its early checkpoints are worse than the model being served.
  const bool is_training_directory = PathExists(source.path / kLockName);
  if (current && is_training_directory && model.training_state().stop_reason.empty())
    return nullptr;
  auto served = std::make_shared<ServedModel>(std::move(model), version, options_.predict);
  Log(fmt::format("Loaded version {} from {}", version, MakePrintable(source.path.string())));
  return served;
}

void ModelVersions::LoadAsLatest(const Source& source) {
  ModelPointer loaded = Load(source);
  last_source_ = source;
  const std::scoped_lock lock(mutex_);
  if (loaded) latest_.swap(loaded);
}

void ModelVersions::Refresh() {
  const auto now = std::chrono::steady_clock::now();
  Source newest;
  try {
    newest = ListSources().front();
    if (newest == last_source_ || (newest == failed_source_ && now < retry_at_)) return;
    LoadAsLatest(newest);
    failed_source_.reset();
  } catch (const std::exception& error) {
    if (newest != failed_source_) {
      failed_source_ = newest;
      failed_since_ = now;
      ++failed_load_count_;
      Log(fmt::format("Keeping version {}: {}", GetLatest()->version(), error.what()));
    }
    // Back off: a copy in progress completes soon, but a corrupt model must not keep a core busy.
    retry_at_ = now + std::min<std::chrono::nanoseconds>((now - failed_since_) / 4, kMaxRetryDelay);
  }
}

ModelVersions::ModelPointer ModelVersions::GetLatest() const {
  const std::scoped_lock lock(mutex_);
  return latest_;
}

std::vector<ModelVersions::ModelPointer> ModelVersions::GetAll() const {
  std::vector<ModelPointer> models = {GetLatest()};
  for (const auto& [label, model] : models_by_label_) {
    if (!std::ranges::contains(models, model->version(), &ServedModel::version))
      models.push_back(model);
  }
  std::ranges::sort(models, std::greater{}, &ServedModel::version);
  return models;
}

ModelVersions::ModelPointer ModelVersions::FindByLabel(const std::string& label) const {
  if (const auto found = models_by_label_.find(label); found != models_by_label_.end())
    return found->second;
  return label == "latest" ? GetLatest() : nullptr;
}

void ModelVersions::Log(const std::string& message) const {
  if (options_.log) options_.log(message);
}

}  // namespace adagrow
