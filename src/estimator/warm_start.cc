#include "estimator/warm_start.h"

#include <cmath>
#include <regex>
#include <set>

#include "ensemble/member_graph.h"
#include "estimator/input_remapping.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// The source's members, by member name and by builder name.
using SourceMembers = std::map<std::string, std::shared_ptr<const Member>>;

SourceMembers CollectSourceMembers(const InferenceModel& model) {
  SourceMembers members;
  for (const auto& member : CollectWithAncestors(model.ensemble.members))
    members[member->builder_name] = members[member->name] = member;
  return members;
}

std::string FormatBuilderNames(const InferenceModel& model) {
  std::vector<std::string> names;
  for (const auto& member : model.ensemble.members) names.push_back(member->builder_name);
  return QuoteList(names);
}

/// Applies `options.vars` and `options.renames`, and tracks the entries that never matched.
class VariableSelector {
 public:
  explicit VariableSelector(const WarmStartOptions& options) {
    for (const std::string& pattern : options.vars) try {
        patterns_.emplace_back(pattern, std::regex(pattern));
        unused_entries_.insert(pattern);
      } catch (const std::regex_error& error) {
        ThrowInputError("--warm-start-vars: {} is not a valid regular expression: {}",
                        Quote(pattern), error.what());
      }
    for (const std::string& rename : options.renames) {
      const size_t separator = rename.find('=');
      if (separator == std::string::npos)
        ThrowInputError("--warm-start-renames: expected NEW=OLD; got {}", Quote(rename));
      renames_[rename.substr(0, separator)] = rename.substr(separator + 1);
      unused_entries_.insert(rename.substr(0, separator));
    }
  }

  /// Returns the variable's name in `source`, or `nullopt` if it is not warm-started.
  std::optional<std::string> FindSourceName(const std::string& builder_name,
                                            const std::string& parameter_name,
                                            const SourceMembers& source) {
    const std::string name = builder_name + "/" + parameter_name;
    bool is_matched = false;
    for (const auto& [text, pattern] : patterns_) {
      if (!std::regex_search(name, pattern, std::regex_constants::match_continuous)) continue;
      is_matched = true;
      unused_entries_.erase(text);
    }
    if (!patterns_.empty() && !is_matched) return {};
    for (const std::string& key : {name, builder_name}) {
      if (!renames_.contains(key)) continue;
      unused_entries_.erase(key);
      return renames_[key] + name.substr(key.size());
    }
    return is_matched || source.contains(builder_name) ? std::optional(name) : std::nullopt;
  }

  [[nodiscard]] const std::set<std::string>& unused_entries() const { return unused_entries_; }

 private:
  std::vector<std::pair<std::string, std::regex>> patterns_;
  std::map<std::string, std::string> renames_;
  std::set<std::string> unused_entries_;
};

/// Returns the initial value of `target` from the variable `name` of `source`. A k-fold member
/// contributes the weights of its first fold.
Matrix ReadSourceVariable(const InferenceModel& source, const SourceMembers& members,
                          const std::string& name, const MemberParameter& target,
                          ConstMatrixView random_value) {
  for (const auto& [owner, member] : members) {
    if (!name.starts_with(owner + "/")) continue;
    const MemberParameter variable{*member, source.pipeline, name.substr(owner.size() + 1)};
    if (auto value = RemapInputWeights(variable, target, random_value)) return *std::move(value);
    const Parameter* parameter = member->network->parameters().Find(variable.name);
    if (parameter == nullptr) continue;
    const Slot& slot = parameter->slot;
    if (slot.rows == random_value.rows && slot.columns == random_value.columns)
      return ToMatrix(slot.In<const float>(member->weights.front()));
    ThrowInputError(
        "--warm-start-from: {} has shape ({}, {}) in the source; expected ({}, {}); exclude it "
        "with --warm-start-vars",
        Quote(name), slot.rows, slot.columns, random_value.rows, random_value.columns);
  }
  ThrowInputError("--warm-start-from: the source has no variable {}; its builders are {}",
                  Quote(name), FormatBuilderNames(source));
}

/// Whether `source` still resolves the values to which `fitted` was fitted. A scaler without bins
/// was fitted to at most two distinct values.
bool IsScalerReusable(const RobustScaler& source, const RobustScaler& fitted) {
  constexpr double kMaxScaleRatio = 4;
  if (!source.bin_edges.empty()) return true;
  return fitted.bin_edges.empty() && fitted.scale <= kMaxScaleRatio * source.scale &&
         source.scale <= kMaxScaleRatio * fitted.scale &&
         std::abs(fitted.median - source.median) <= kMaxScaleRatio * source.scale;
}

/// Returns `source` with the columns and features that only `fitted` reads, and without the columns
/// that `fitted` ignores.
FeaturePipeline ExtendSourcePipeline(const FeaturePipeline& source, const FeaturePipeline& fitted) {
  std::map<std::string_view, const ColumnSpec*> new_specs;
  for (const ColumnSpec& spec : fitted.columns()) new_specs[spec.name] = &spec;
  std::vector<ColumnSpec> specs;
  for (const ColumnSpec& source_spec : source.columns()) {
    if (source_spec.kind == ColumnKind::kIgnored) continue;
    const auto match = new_specs.extract(source_spec.name);
    if (match && match.mapped()->kind == ColumnKind::kIgnored) continue;
    ColumnSpec& spec = specs.emplace_back(source_spec);
    if (!match || match.mapped()->kind != spec.kind) continue;  // MakeAlignedCopy rejects it.
    spec.has_missing_indicator =
        spec.has_missing_indicator || match.mapped()->has_missing_indicator;
    if (match.mapped()->scalers.size() != spec.scalers.size()) continue;
    for (size_t i = 0; const RobustScaler& scaler : match.mapped()->scalers) {
      if (!IsScalerReusable(spec.scalers[i], scaler)) spec.scalers[i] = scaler;
      ++i;
    }
  }
  for (const ColumnSpec& spec : fitted.columns()) {
    if (new_specs.contains(spec.name)) specs.push_back(spec);
  }
  return FeaturePipeline(std::move(specs));
}

}  // namespace

FeaturePipeline AlignPipeline(const FeaturePipeline& fitted, const FeaturePipeline& source) try {
  return fitted.MakeAlignedCopy(ExtendSourcePipeline(source, fitted));
} catch (const InputError& error) {
  ThrowInputError("--warm-start-from: {}", error.what());
}

std::vector<Weights> BuildWarmStartWeights(const WarmStartOptions& options,
                                           const InferenceModel& source,
                                           const FeaturePipeline& pipeline,
                                           const Members& subnetworks,
                                           const std::function<void(const std::string&)>& warn) {
  const SourceMembers members = CollectSourceMembers(source);
  VariableSelector selection(options);
  std::vector<Weights> initial_weights;
  std::vector<std::string> cold_builders;
  bool has_match = false;
  for (const auto& subnetwork : subnetworks) {
    const Parameters& parameters = subnetwork->network->parameters();
    const AlignedVector<float> random_weights = parameters.Initialize(initial_weights.size(), {});
    Weights& weights = initial_weights.emplace_back();
    for (const Parameter& parameter : parameters.all()) {
      const auto name = selection.FindSourceName(subnetwork->builder_name, parameter.name, members);
      has_match = has_match || name;
      if (!name || parameter.is_variable_length) continue;  // A fitter starts from scratch.
      weights[parameter.name] =
          ReadSourceVariable(source, members, *name, {*subnetwork, pipeline, parameter.name},
                             parameter.slot.In<const float>(random_weights));
    }
    if (weights.empty()) cold_builders.push_back(subnetwork->builder_name);
  }
  if (!selection.unused_entries().empty()) {
    ThrowInputError(
        "--warm-start-vars or --warm-start-renames: {} matches no variable of the first "
        "iteration's subnetworks, such as {}",
        Quote(*selection.unused_entries().begin()),
        Quote(subnetworks.front()->builder_name + "/logits/kernel"));
  }
  if (!has_match) {
    ThrowInputError(
        "--warm-start-from: the source has none of the first iteration's builders, such as {}, "
        "only {}; map them with --warm-start-renames NEW=OLD",
        Quote(subnetworks.front()->builder_name), FormatBuilderNames(source));
  }
  if (cold_builders.size() == subnetworks.size() ||
      (options.vars.empty() && !cold_builders.empty())) {
    warn(fmt::format(
        "--warm-start-from has no effect on {}: it initializes only the networks that the source's "
        "ensemble has, and never trees",
        QuoteList(cold_builders)));
  }
  return initial_weights;
}

}  // namespace adagrow
