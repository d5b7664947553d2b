// Every string in this file is a value that format 1 stored, so none may follow a later rename.
#include "storage/format_1.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/checksum.h"
#include "support/json.h"

namespace adagrow {
namespace {

using KeyRenames = std::initializer_list<std::pair<const char*, const char*>>;

/// Renames those keys of `renames`, each an (old, new) pair, that `object` has.
void RenameKeys(Json& object, KeyRenames renames) {
  for (const auto& [old_key, new_key] : renames) {
    if (!object.contains(old_key)) continue;
    Json value = std::move(object.at(old_key));
    object.erase(old_key);
    object[new_key] = std::move(value);
  }
}

/// Format 1 keyed a setting by its flag, or by a phrase such as "label of [[head]] 1".
std::string ConvertSettingName(std::string name) {
  if (const size_t open = name.find(" of [["), close = name.find("]] ");
      open < close && close != std::string::npos) {
    const size_t section = open + std::string_view(" of [[").size();
    return fmt::format("{}.{}.{}", name.substr(section, close - section),
                       std::strtoul(&name[close + 3], nullptr, 10) - 1, name.substr(0, open));
  }
  if (!name.starts_with("--")) return name;
  name.erase(0, 2);
  std::ranges::replace(name, '-', '_');
  for (const std::string prefix :
       {"patience_", "evaluator_", "report_materializer_", "warm_start_"}) {
    if (name.starts_with(prefix) && name != "warm_start_mixture_weights")
      return name.replace(prefix.size() - 1, 1, ".");
  }
  constexpr auto kSectionKeys = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"network",
       " depth width activation dropout embedding optimizer learning_rate weight_decay schedule"
       " averaging batch_size epochs "},
      {"streaming",
       " builders hidden_units embedding_width hash_buckets table_optimizer table_learning_rate"
       " shuffle_buffer "},
      {"adanet",
       " search_space max_iteration_steps ensemble_strategies force_grow"
       " replicate_ensemble_in_training adanet_loss_decay best_ensemble_indices"
       " global_step_combiner layer_size initial_num_layers learn_mixture_weights complexity"
       " mixture_weight_type mixture_weight_initializer warm_start_mixture_weights adanet_lambda"
       " adanet_beta use_bias "},
  });
  for (const auto& [section, keys] : kSectionKeys) {
    if (keys.contains(" " + name + " ")) return fmt::format("{}.{}", section, name);
  }
  return name;
}

/// Format 1 began its fingerprint with the text of the transforms, notes included, as they were
/// before leakage detection and the tuning of decisions. Returns the hash state after that text.
uint64_t RecoverFingerprintSeed(const Json& model) {
  const Json& settings = model.at("provenance").at("settings");
  Json labels = model.at("label");
  for (size_t number = 1; Json& label : labels) {
    Json& head = label.at("head");
    if (head.at("task") == "quantile") head.at("dimension") = 1;  // Set later, by Head.
    head.at("decision_factors") = Json::array();
    const std::string head_setting = fmt::format("decision_threshold of [[head]] {}", number++);
    if (!settings.contains("--decision-threshold") && !settings.contains(head_setting))
      head.at("decision_threshold") = nullptr;
  }
  Json columns = model.at("columns");
  for (Json& column : columns.is_array() ? columns : columns.at("read")) {
    auto& note = column.at("note").get_ref<std::string&>();
    const size_t leakage_note = note.find("it all but gives away the label");
    if (leakage_note != std::string::npos)
      note.resize(leakage_note - std::min(leakage_note, std::string_view("; ").size()));
  }
  return Checksum().Add(FormatIndentedJson(Json::array({labels, columns}))).value();
}

/// Format 1 recorded the split, the preset and the seed only among `settings`, if they were set.
void RecoverValidationSettings(const Json& model, const Json& settings, Json& provenance) {
  const auto get_setting = [&](const char* key, const Json& default_value) {
    return settings.contains(key) ? settings.at(key).at(0) : default_value;
  };
  provenance["scheme"] = "random";
  for (const char* scheme : {"group", "time"}) {
    if (settings.contains(scheme)) provenance["scheme"] = scheme;
  }
  provenance["split_column"] = get_setting("group", get_setting("time", nullptr));
  const bool is_automatic = get_setting("adanet.search_space", "automatic") == "automatic" &&
                            (provenance.at("folds") != 0 || model.contains("stream"));
  provenance["preset"] = is_automatic ? get_setting("preset", "default") : Json();
  provenance["seed"] =
      std::strtoull(get_setting("seed", "0").get<std::string>().c_str(), nullptr, 10);
}

void MigrateProvenance(Json& model) {
  const uint64_t fingerprint_seed = model.contains("stream") ? 0 : RecoverFingerprintSeed(model);
  Json& provenance = model.at("provenance");
  provenance["fingerprint_seed"] = fingerprint_seed;
  provenance["run_id"] = Checksum()
                             .Add(provenance.at("fingerprint").get_ref<const std::string&>())
                             .Add(FormatIndentedJson(provenance.at("settings")))
                             .ToHex();
  provenance["training_mode"] = provenance.at("folds") == 0 ? "stepwise" : "kfold";
  Json settings = Json::object();
  for (const auto& [name, values] : provenance.at("settings").items())
    settings[ConvertSettingName(name)] = values;
  RecoverValidationSettings(model, settings, provenance);
  provenance["settings"] = std::move(settings);
  RenameKeys(provenance, {{"rows", "row_count"},
                          {"unlabelled_rows", "unlabelled_row_count"},
                          {"validation_rows", "validation_row_count"},
                          {"folds", "fold_count"},
                          {"habits", "csv_dialect"}});
  RenameKeys(provenance.at("csv_dialect"), {{"has_thousands_marks", "has_thousands_separators"}});
  if (model.contains("stream")) {
    // It hashed the columns as release 0.1 held them in memory. An empty fingerprint matches any,
    // which leaves the comparison to the fingerprints of the files.
    provenance["fingerprint"] = "";
    RenameKeys(model.at("stream"),
               {{"earlier_rows", "earlier_row_count"}, {"most_rows", "max_rows"}});
  }
}

/// Format 1 ignored all letter case, converted times to UTC, and stored words in clear. Its models
/// were trained on the resulting features, so they keep them.
void MigrateValueMatching(Json& column) {
  column["vocabulary"] = {{"entries", column.at("vocabulary")}, {"case_matching", "all"}};
  column["time_basis"] = "utc";
  column["unit_symbols"] = Json::array();
  column["is_any_text_missing"] = false;
  Json token_hashes = Json::array();
  for (const Json& token : column.at("tokens"))
    token_hashes.push_back(Checksum().Add(token.get_ref<const std::string&>()).value());
  column.erase("tokens");
  column["token_hashes"] = std::move(token_hashes);
  column["token_hash_bits"] = 64U;
}

void MigrateTransforms(Json& model) {
  for (Json& label : model.at("label")) {
    RenameKeys(label, {{"stand_ins", "missing_value_sentinels"}});
    label["unit_symbols"] = Json::array();
  }
  Json& columns = model.at("columns");
  if (columns.is_array())
    columns = {{"read", std::move(columns)}, {"declared", Json::array()}, {"ids", Json::array()}};
  RenameKeys(columns, {{"read", "inferred"}, {"ids", "hashed_vocabularies"}});
  for (const char* section : {"inferred", "declared"}) {
    for (Json& column : columns.at(section)) {
      RenameKeys(column, {{"scales", "scalers"},
                          {"markers", "missing_value_tokens"},
                          {"stand_ins", "missing_value_sentinels"},
                          {"words", "tokens"},
                          {"buckets", "bucket_count"}});
      for (Json& scaler : column.at("scalers")) RenameKeys(scaler, {{"spread", "scale"}});
    }
  }
  for (Json& column : columns.at("inferred")) MigrateValueMatching(column);
  for (Json& vocabulary : columns.at("hashed_vocabularies")) {
    RenameKeys(vocabulary, {{"known", "known_hashes"}, {"buckets", "bucket_count"}});
    vocabulary["aliases"] = nullptr;
  }
}

/// Format 1 had a subnetwork's family and style only in its name, such as "t2_periodic_3x64".
/// Sets `family` in `subnetwork`, and returns the style of a network, or else an empty string.
std::string RecoverFamily(Json& subnetwork) {
  const std::string name = subnetwork.at("name");
  const std::string builder_name = name.substr(name.find('_') + 1);
  std::string stem = builder_name.substr(0, builder_name.rfind('_'));
  const auto is_one_of = [](const std::string& text, std::initializer_list<const char*> choices) {
    return std::ranges::contains(choices, text);
  };
  Json& family = subnetwork["family"] = "";
  if (builder_name.starts_with("external_")) {
    family = "external";
  } else if (is_one_of(builder_name, {"extra_trees", "random_forest"})) {
    family = "forests";
  } else if (is_one_of(stem,
                       {"boosting", "random_boosting", "trees_on_network", "network_on_trees"})) {
    family = stem;
  } else if (is_one_of(stem, {"piecewise", "periodic", "smooth", "decayed", "plain"})) {
    family = "networks";
    return stem;
  }
  return "";
}

void MigrateTreeAndNetworkHyperparameters(Json& hparams) {
  // Other hyperparameters come from the user's builders, and keep their names.
  if (hparams.contains("least_leaf_rows") && hparams.contains("random_thresholds")) {
    RenameKeys(hparams, {{"least_leaf_rows", "min_samples_leaf"},
                         {"column_share", "feature_fraction"},
                         {"row_share", "row_fraction"},
                         {"statistics", "target_encoding_count"}});
  }
  if (hparams.contains("embedding") && hparams.contains("activation"))
    RenameKeys(hparams, {{"words", "use_text_features"}});
}

void MigrateIteration(Json& iteration) {
  for (Json& subnetwork : iteration.at("subnetworks")) {
    RenameKeys(subnetwork, {{"work", "cost_flops"}});
    if (const std::string style = RecoverFamily(subnetwork); !style.empty())
      subnetwork.at("hparams")["style"] = style;
    MigrateTreeAndNetworkHyperparameters(subnetwork.at("hparams"));
  }
  for (Json& report : iteration.at("reports"))
    MigrateTreeAndNetworkHyperparameters(report.at("hparams"));
}

void MigrateInferenceModel(Json& model) {
  MigrateTransforms(model);
  for (Json& network : model.at("networks")) {
    if (network.at("builder_name").get_ref<const std::string&>().empty()) {  // A mixture.
      network["family"] = "";
    } else {
      RecoverFamily(network);
    }
  }
  for (Json& pretrained : model.at("pretrained")) MigrateInferenceModel(pretrained);
}

}  // namespace

void MigrateFromFormat1(Json& model) {
  MigrateProvenance(model);  // First, because it hashes the transforms under their old keys.
  MigrateInferenceModel(model);
  for (Json& iteration : model.at("history")) MigrateIteration(iteration);
  if (Json& iteration = model.at("open_iteration"); !iteration.is_null())
    MigrateIteration(iteration);
  if (!model.contains("diagnostics")) return;
  for (Json& diagnostics : model.at("diagnostics")) {
    RenameKeys(diagnostics, {{"mistakes", "misclassifications"}});
    for (Json& bin : diagnostics.at("calibration")) RenameKeys(bin, {{"share", "weight_fraction"}});
  }
}

}  // namespace adagrow
