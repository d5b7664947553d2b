#include "storage/member_json.h"

#include "ensemble/member_graph.h"
#include "ensemble/mixture_layers.h"
#include "nn/archive.h"
#include "nn/layer_kinds.h"
#include "search_spaces/model_family.h"
#include "storage/json_archive.h"
#include "storage/tensor_files.h"
#include "support/json.h"
#include "support/memory.h"

namespace adagrow {
namespace {

constexpr size_t kMaxStoredFolds = 10'000;

/// Replaces a layer of an unknown kind in a model that is only inspected.
class PlaceholderLayer final : public Layer {
 public:
  explicit PlaceholderLayer(size_t width) : output_width_(width) {}
  [[nodiscard]] size_t outputs() const override { return output_width_; }
  void Forward(const Pass& /*pass*/, MatrixView /*out*/) const override {
    throw std::logic_error(
        "Forward was called on a placeholder layer, which is only for inspection");
  }
  void Backward(const Pass& /*pass*/, MatrixView /*out_gradient*/,
                std::span<const MatrixView> /*in_gradients*/) const override {}

 private:
  size_t output_width_;
};

/// A layer as a manifest stores it.
struct StoredLayer {
  std::string name;
  std::string kind;
  std::vector<size_t> inputs;
  size_t width = 0;
  Scalars settings;

  friend void Serialize(const JsonArchive& archive, StoredLayer& layer) {
    archive.Field("name", layer.name);
    archive.Field("kind", layer.kind);
    archive.Field("inputs", layer.inputs);
    archive.Field("width", layer.width);
    archive.Field("settings", layer.settings);
  }
};

/// The kinds that need no registration: those of mixtures and networks, and of each model family.
const std::vector<LayerKind>& GetBuiltInLayerKinds() {
  static const std::vector<LayerKind> kinds = [] {
    std::vector<LayerKind> all = {MakeInputsLayerKind(),
                                  MakeDenseLayerKind(),
                                  MakeConcatLayerKind(),
                                  MakeSumLayerKind(),
                                  MakePretrainedLayerKind(),
                                  GetWeightedSumKind(),
                                  GetMeanKind(),
                                  MakeFieldEmbeddingLayerKind(),
                                  MakeFactorizationMachineLayerKind(),
                                  MakeProductLayerKind(),
                                  MakeGateLayerKind()};
    for (const auto& family : GetModelFamilies()) all.append_range(family->GetLayerKinds());
    return all;
  }();
  return kinds;
}

LayerKind FindLayerKind(const StoredLayer& layer, const MemberReadContext& source) {
  for (const std::span<const LayerKind> kinds :
       {std::span(GetBuiltInLayerKinds()), source.layers}) {
    const auto kind = std::ranges::find(kinds, layer.kind, &LayerKind::name);
    if (kind != kinds.end()) return *kind;
  }
  if (source.mode != SerializationMode::kInspect) {
    throw MissingLayerKindError(
        fmt::format("it has a layer of the kind {}, which is not built in; load it from a "
                    "program that supplies that kind in `layers`",
                    Quote(layer.kind)));
  }
  return {layer.kind, [width = layer.width](const LayerContext& /*context*/) {
            return std::make_unique<PlaceholderLayer>(width);
          }};
}

std::vector<StoredLayer> DescribeLayers(const Network& network) {
  std::vector<StoredLayer> layers;
  for (const Network::Node& node : network.nodes())
    layers.emplace_back(node.name, node.kind, node.inputs, node.width, node.settings);
  return layers;
}

/// `exposed` maps each output's name to its index in `layers`.
Network BuildNetwork(const std::vector<StoredLayer>& layers,
                     const std::map<std::string, size_t>& exposed,
                     const MemberReadContext& source) {
  Network network(source.layout);
  for (const StoredLayer& layer : layers) {
    std::vector<Value> inputs;
    inputs.reserve(layer.inputs.size());
    for (const size_t input : layer.inputs) inputs.push_back({input});
    const Value value =
        layer.kind == kLinkKind
            ? network.AddLink({TextAt(layer.settings, "member"), TextAt(layer.settings, "value")},
                              layer.width)
            : network.Add(layer.name, FindLayerKind(layer, source), inputs, layer.settings);
    if (network.GetWidth(value) != layer.width) {
      ThrowInputError("the layer {} has width {}; expected the stored width {}", Quote(layer.name),
                      network.GetWidth(value), layer.width);
    }
  }
  for (const auto& [name, node] : exposed) network.ExposeValue(name, {node});
  return network;
}

/// The fields of a member besides its network and its weights.
void SerializeMemberFields(const JsonArchive& archive, Member& member) {
  archive.Field("name", member.name);
  archive.Field("builder_name", member.builder_name);
  archive.Field("family", member.family);
  archive.Field("iteration", member.iteration);
  archive.AllowNan().Field("complexity", member.complexity);
  archive.AllowNan().Field("loss", member.loss);
  archive.Field("shared", member.shared);
}

Slot ResolveParameterSlot(std::span<const float> weights, const Parameter& parameter) {
  const size_t offset = parameter.slot.offset;
  return parameter.is_variable_length ? Slot{offset, 1, weights.size() - offset} : parameter.slot;
}

std::string FormatWeightKey(size_t fold, size_t fold_count, const Parameter& parameter) {
  return fold_count == 1 ? parameter.name : fmt::format("fold_{}/{}", fold, parameter.name);
}

AlignedVector<float> ReadWeights(const Snapshot& stored, const Network& network, size_t fold,
                                 size_t fold_count) {
  const Parameters& parameters = network.parameters();
  size_t size = parameters.size();
  for (const Parameter& parameter : parameters.all()) {
    // Validates the shape first, so that a corrupt manifest cannot cause a huge allocation.
    const std::string key = FormatWeightKey(fold, fold_count, parameter);
    const auto found = stored.deferred_arrays.find(key);
    if (found == stored.deferred_arrays.end())
      ThrowInputError("the weights {} are missing", Quote(key));
    if (!parameter.is_variable_length &&
        std::pair(found->second.rows, found->second.columns) !=
            std::pair(parameter.slot.rows, parameter.slot.columns)) {
      ThrowInputError("the weights {} have shape ({}, {}); expected ({}, {})", Quote(key),
                      found->second.rows, found->second.columns, parameter.slot.rows,
                      parameter.slot.columns);
    }
    if (parameter.is_variable_length) size += found->second.rows * found->second.columns;
  }
  auto weights = MakeHugePageVector<AlignedVector<float>>(size);
  for (const Parameter& parameter : parameters.all())
    ReadMatrix(stored, FormatWeightKey(fold, fold_count, parameter),
               ResolveParameterSlot(weights, parameter).In<float>(weights));
  for (const Network::Node& node : network.nodes()) {
    if (node.layer) node.layer->ValidateWeights(weights);
  }
  return weights;
}

}  // namespace

Json WriteMember(const std::filesystem::path& directory, const Member& member,
                 SerializationMode mode) {
  Snapshot weights;
  for (size_t fold = 0; fold < member.weights.size(); ++fold) {
    for (const Parameter& parameter : member.network->parameters().all()) {
      weights.deferred_arrays[FormatWeightKey(fold, member.weights.size(), parameter)] =
          DeferredMatrix::FromView(ResolveParameterSlot(member.weights[fold], parameter)
                                       .In<const float>(member.weights[fold]));
    }
  }
  Json entry;
  const auto archive = JsonArchive::ForWriting(entry);
  SerializeMemberFields(archive, const_cast<Member&>(member));  // Writing does not modify it.
  archive.GetChild("folds").Write(member.weights.size());
  archive.GetChild("layers").Write(DescribeLayers(*member.network));
  archive.GetChild("exposed").Write(member.network->exposed_values());
  archive.GetChild("weights").Write(WriteTensorFile(directory, kWeightsDirectory, weights));
  if (mode == SerializationMode::kResume && member.out_of_fold_logits.rows() > 0) {
    entry["out_of_fold"] = WriteTensorFile(directory, kResumeDirectory,
                                           {.arrays = {{kLogits, member.out_of_fold_logits}}});
  }
  return entry;
}

Network RebuildNetwork(const Network& network, const FeatureLayout& layout,
                       std::span<const LayerKind> layers) {
  return BuildNetwork(DescribeLayers(network), network.exposed_values(),
                      {{}, layout, layers, SerializationMode::kPredict});
}

Member ReadMember(const Json& entry, const Members& earlier_members,
                  const MemberReadContext& source) {
  const auto archive = JsonArchive::ForReading(entry);
  Member member;
  SerializeMemberFields(archive, member);
  member.network = std::make_shared<Network>(
      BuildNetwork(archive.GetChild("layers").Read<std::vector<StoredLayer>>(),
                   archive.GetChild("exposed").Read<std::map<std::string, size_t>>(), source));
  member.parents = FindParents(*member.network, earlier_members);
  const Snapshot stored = ReadTensorFile(source.directory, entry.at("weights"), Defer::kYes);
  const auto fold_count = archive.GetChild("folds").Read<size_t>();
  if (fold_count == 0 || fold_count > kMaxStoredFolds)
    ThrowInputError("{} has {} folds; expected 1 to {}", Quote(member.name), fold_count,
                    kMaxStoredFolds);
  for (size_t fold = 0; fold < fold_count; ++fold)
    member.weights.emplace_back(ReadWeights(stored, *member.network, fold, fold_count));
  if (source.mode == SerializationMode::kResume && entry.contains("out_of_fold")) {
    member.out_of_fold_logits =
        ReadTensorFile(source.directory, entry.at("out_of_fold")).arrays[kLogits];
  }
  return member;
}

}  // namespace adagrow
