#include "storage/checkpoint_json.h"

#include "ensemble/member_graph.h"
#include "model/pretrained.h"
#include "storage/manifest.h"
#include "storage/tensor_files.h"
#include "storage/training_state_json.h"
#include "storage/transform_json.h"
#include "support/json.h"

namespace adagrow {
namespace {

/// The fields of an ensemble besides its networks, which `member_names` refers to.
void SerializeEnsemble(const JsonArchive& archive, Ensemble& ensemble,
                       std::vector<std::string>& member_names) {
  archive.Field("name", ensemble.name);
  archive.Field("proposal", ensemble.proposal);
  archive.Field("ensembler", ensemble.ensembler);
  archive.Field("members", member_names);
  const JsonArchive losses = archive.AllowNan();
  losses.Field("loss", ensemble.loss);
  losses.Field("penalty", ensemble.penalty);
  losses.Field("adanet_loss", ensemble.adanet_loss);
}

void WriteEnsemble(const JsonArchive& archive, Ensemble ensemble) {
  std::vector<std::string> member_names;
  for (const auto& member : ensemble.members) member_names.push_back(member->name);
  SerializeEnsemble(archive, ensemble, member_names);
}

/// An ensemble's mixture is the entry of `networks` that has the ensemble's name.
Ensemble ReadEnsemble(const JsonArchive& archive, const Members& networks, const Head& head) {
  const auto find_network = [&](const std::string& name) {
    const auto found = std::ranges::find(networks, name, &Member::name);
    if (found == networks.end()) ThrowInputError("the network {} is missing", Quote(name));
    if (const size_t width = (*found)->network->GetWidth((*found)->RequireValue(kLogits));
        width != head.dimension()) {
      ThrowInputError("the network {} has {} logits; expected {}, the dimension of the head",
                      Quote(name), width, head.dimension());
    }
    return *found;
  };
  Ensemble ensemble;
  std::vector<std::string> member_names;
  SerializeEnsemble(archive, ensemble, member_names);
  ensemble.mixture = find_network(ensemble.name);
  for (const std::string& name : member_names) ensemble.members.push_back(find_network(name));
  return ensemble;
}

/// Returns the networks of `ensembles`, each after the networks that it reads.
Members ListNetworks(std::initializer_list<const Ensemble*> ensembles) {
  Members roots;
  for (const Ensemble* ensemble : ensembles) {
    if (ensemble == nullptr || !ensemble->mixture) continue;
    roots.insert(roots.end(), ensemble->members.begin(), ensemble->members.end());
    roots.push_back(ensemble->mixture);
  }
  return CollectWithAncestors(roots);
}

/// Appends every stored network to `networks`, including those that only resuming needs.
InferenceModel ReadInferenceModel(const std::filesystem::path& directory, const Json& json,
                                  SerializationMode mode, const LoadOptions& options,
                                  Members& networks) {
  const auto archive = JsonArchive::ForReading(json);
  InferenceModel model;
  archive.Field("label", model.label);
  archive.Field("columns", model.pipeline);
  archive.Field("export_subnetwork_logits", model.subnetwork_exports.logits);
  archive.Field("export_subnetwork_last_layer", model.subnetwork_exports.last_layer);
  if (!options.heads.empty()) model.label.RestoreCustomFunctions(options.heads);
  const Head& head = model.label.head();
  for (const Json& entry : json.at("pretrained")) {
    Members pretrained_networks;
    const auto& pretrained = model.pretrained.emplace_back(std::make_shared<InferenceModel>(
        ReadInferenceModel(directory, entry, std::min(mode, SerializationMode::kPredict),
                           {.layers = options.layers}, pretrained_networks)));
    ValidatePretrainedModel(*pretrained, head, directory);
    model.pipeline.ReservePretrainedLogits(pretrained->label.head().dimension());
  }
  if (json.contains("statistics")) {
    model.SetTargetEncodings({ReadTensorFile(directory, json.at("statistics")).arrays,
                              model.pipeline.layout().cardinalities});
  }
  if (json.contains("reference_rows")) {
    model.reference_rows =
        std::make_shared<Weights>(ReadTensorFile(directory, json.at("reference_rows")).arrays);
  }
  for (const Json& entry : json.at("networks")) {
    networks.push_back(std::make_shared<Member>(
        ReadMember(entry, networks, {directory, model.pipeline.layout(), options.layers, mode})));
  }
  model.ensemble = ReadEnsemble(archive.GetChild("ensemble"), networks, head);
  if (mode == SerializationMode::kPredict) model.CachePredictor();
  return model;
}

ResumeState ReadResumeState(const std::filesystem::path& directory, const Json& json,
                            const Members& networks, const Head& head) {
  const auto archive = JsonArchive::ForReading(json);
  ResumeState resume;
  archive.Field("rows_read", resume.rows_read);
  if (json.contains("winner"))
    resume.winner = ReadEnsemble(archive.GetChild("winner"), networks, head);
  if (json.contains("open_iteration"))
    resume.open_iteration = ReadTensorFile(directory, json.at("open_iteration"), Defer::kYes);
  std::map<std::string, std::string> logit_files;
  archive.OptionalField("cross_fitted_logits", logit_files, false);
  for (const auto& [name, file] : logit_files) {
    resume.cross_fitted_logits[name] =
        std::make_shared<Matrix>(std::move(ReadTensorFile(directory, file).arrays[kLogits]));
  }
  return resume;
}

}  // namespace

SerializedManifest CheckpointWriter::WriteCheckpoint(const Checkpoint& checkpoint) {
  const std::optional<ResumeState>& resume = checkpoint.resume;
  MemberEntries entries;
  Json json = WriteInferenceModel(checkpoint.model, resume ? &resume->winner : nullptr,
                                  SerializationMode::kResume, entries);
  const auto archive = JsonArchive::ForWriting(json);
  archive.Write(checkpoint.training);
  if (resume) {
    const JsonArchive section = archive.GetChild("resume");
    section.GetChild("rows_read").Write(resume->rows_read);
    if (resume->winner.mixture) WriteEnsemble(section.GetChild("winner"), resume->winner);
    std::map<std::string, std::string> logit_files;
    for (const auto& [name, logits] : resume->cross_fitted_logits) {
      std::string& file = immutable_files_[logits];
      if (file.empty())
        file = WriteTensorFile(directory_, kResumeDirectory, {.arrays = {{kLogits, *logits}}});
      logit_files[name] = file;
    }
    section.OptionalField("cross_fitted_logits", logit_files, !logit_files.empty());
    if (resume->open_iteration) {
      section.GetChild("open_iteration")
          .Write(WriteTensorFile(directory_, kResumeDirectory, *resume->open_iteration));
    }
  }
  written_members_ = std::move(entries);
  return {SerializeManifest(json), ListReferencedFiles(json)};
}

std::string CheckpointWriter::WriteExport(const InferenceModel& model,
                                          const TrainingState& training) {
  MemberEntries entries;
  Json json = WriteInferenceModel(model, nullptr, SerializationMode::kPredict, entries);
  JsonArchive::ForWriting(json).Write(training);
  return SerializeManifest(json);
}

Json CheckpointWriter::WriteInferenceModel(const InferenceModel& model, const Ensemble* winner,
                                           SerializationMode mode, MemberEntries& entries) {
  Json json;
  const auto archive = JsonArchive::ForWriting(json);
  archive.GetChild("label").Write(model.label);
  archive.GetChild("export_subnetwork_logits").Write(model.subnetwork_exports.logits);
  archive.GetChild("export_subnetwork_last_layer").Write(model.subnetwork_exports.last_layer);
  WriteEnsemble(archive.GetChild("ensemble"), model.ensemble);
  const auto write_once = [&](const auto& owner, const auto& get_arrays) {
    std::string& file = immutable_files_[owner];
    if (file.empty())
      file = WriteTensorFile(directory_, kWeightsDirectory, {.arrays = get_arrays()});
    return file;
  };
  if (const auto& encodings = model.target_encodings)
    json["statistics"] = write_once(encodings, [&] { return encodings->Save(); });
  if (const auto& rows = model.reference_rows)
    json["reference_rows"] = write_once(rows, [&] { return *rows; });
  Json networks = Json::array();
  for (const auto& member : ListNetworks({winner, &model.ensemble})) {
    const auto written = written_members_.find(member);
    entries[member] = written != written_members_.end()
                          ? written->second
                          : std::make_shared<const Json>(WriteMember(directory_, *member, mode));
    networks.push_back(*entries[member]);
  }
  Json pretrained = Json::array();
  for (const auto& other : model.pretrained)
    pretrained.push_back(
        WriteInferenceModel(*other, nullptr, SerializationMode::kPredict, entries));
  // Growing an ordered object copies its values, so reserve capacity for the training state too.
  constexpr size_t kMaxTopLevelKeys = 32;
  json.get_ref<Json::object_t&>().reserve(kMaxTopLevelKeys);
  json["networks"] = std::move(networks);
  json["pretrained"] = std::move(pretrained);
  archive.GetChild("columns").Write(model.pipeline);
  return json;
}

Checkpoint ReadCheckpoint(const std::filesystem::path& directory, const Json& json,
                          SerializationMode mode, const LoadOptions& options) {
  Members networks;
  Checkpoint checkpoint{.model = ReadInferenceModel(directory, json, mode, options, networks),
                        .training = JsonArchive::ForReading(json).Read<TrainingState>()};
  if (mode == SerializationMode::kResume) {
    checkpoint.resume =
        ReadResumeState(directory, json.at("resume"), networks, checkpoint.model.label.head());
  }
  return checkpoint;
}

std::set<std::string> ListReferencedFiles(const Json& json) {
  std::set<std::string> files;
  const auto add_file = [&](const Json& parent, const char* key) {
    if (parent.contains(key)) files.insert(parent.at(key).get<std::string>());
  };
  for (const Json& network : json.at("networks")) {
    add_file(network, "weights");
    add_file(network, "out_of_fold");
  }
  add_file(json, "statistics");
  add_file(json, "reference_rows");
  if (json.contains("resume")) {
    add_file(json.at("resume"), "open_iteration");
    for (const Json& file : json.at("resume").value("cross_fitted_logits", Json::object()))
      files.insert(file.get<std::string>());
  }
  for (const Json& pretrained : json.at("pretrained")) files.merge(ListReferencedFiles(pretrained));
  return files;
}

}  // namespace adagrow
