// RunConfig: a run's checkpoint and summary settings, and its role in a cluster.
//
//   const RunConfig config({.model_dir = "runs/a", .save_checkpoints_steps = 500});
//   const RunConfig quiet = config.Replace({.log_step_count_steps = std::nullopt});
#pragma once

#include <concepts>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "adagrow/config_error.h"
#include "adagrow/devices.h"
#include "adagrow/hooks.h"

namespace adagrow {

/// A field with three states: unspecified, explicitly std::nullopt, or set to a value.
template <class T>
struct FieldOverride {
  FieldOverride() = default;
  template <std::convertible_to<std::optional<T>> Value>
  FieldOverride(Value initial_value) : is_specified(true), value(std::move(initial_value)) {}

  bool is_specified = false;
  std::optional<T> value;
};

struct RunConfigFields {
  FieldOverride<std::filesystem::path> model_dir;
  FieldOverride<int64_t> tf_random_seed;
  FieldOverride<int64_t> save_summary_steps;  ///< Default 100; 0 or nullopt disables summaries.
  FieldOverride<int64_t> save_checkpoints_steps;
  FieldOverride<double> save_checkpoints_secs;  ///< 600, unless either interval is specified.
  FieldOverride<int64_t> keep_checkpoint_max;   ///< Default 5; 0 or nullopt keeps all.
  FieldOverride<double> keep_checkpoint_every_n_hours;  ///< Default 10,000.
  FieldOverride<int64_t> log_step_count_steps;          ///< Default 100.
  FieldOverride<DeviceFn> device_fn;
  FieldOverride<std::string> protocol;  ///< "grpc" or "grpc+verbs".
  FieldOverride<int64_t> experimental_max_worker_delay_secs;
  FieldOverride<double> session_creation_timeout_secs;  ///< Default 7,200.
  FieldOverride<bool> checkpoint_save_graph_def;        ///< Has no effect, since there is no graph.

  using Value = std::variant<std::monostate, bool, int64_t, double, std::string>;
  /// Sets a field by name, for dynamically typed callers. Throws a ConfigError of kind
  /// "not_replaceable" for an unknown `name`, or "invalid:<name>" if `value` has the wrong type.
  void Set(std::string_view name, const Value& value);
};

/// This process's role, resolved from the TF_CONFIG variable. The defaults describe a local run.
struct TfConfig {
  std::string task_type = "worker";
  int64_t task_id = 0;
  bool is_chief = true;
  ClusterSpec cluster_spec;
  std::string master;
  std::string evaluation_master;
  int64_t num_ps_replicas = 0;
  int64_t num_worker_replicas = 1;
  std::optional<int64_t> global_id_in_cluster = 0;
  std::vector<std::string> device_filters;  ///< The tasks that this task contacts; empty for all.
  std::optional<std::string> model_dir;
  std::optional<std::string> service;  ///< A JSON object.

  /// Empty `json` is a local run. Throws a ConfigError whose message ends with a valid example.
  [[nodiscard]] static TfConfig Parse(std::string_view json);
  [[nodiscard]] static TfConfig FromEnvironment();
};

[[nodiscard]] std::string ToJson(const TfConfig& config);

/// Immutable and always valid: the constructor and Replace throw a ConfigError for invalid fields.
class RunConfig {
 public:
  RunConfig() : RunConfig(RunConfigFields{}) {}
  explicit RunConfig(const RunConfigFields& fields,
                     TfConfig task_config = TfConfig::FromEnvironment());

  /// Returns a copy with the specified `fields` changed. Setting one checkpoint interval clears the
  /// other. Does not read TF_CONFIG again.
  [[nodiscard]] RunConfig Replace(const RunConfigFields& fields) const;

  // Each of these accessors returns a std::optional.
  [[nodiscard]] const auto& model_dir() const { return fields_.model_dir.value; }
  [[nodiscard]] auto tf_random_seed() const { return fields_.tf_random_seed.value; }
  [[nodiscard]] auto save_summary_steps() const { return fields_.save_summary_steps.value; }
  [[nodiscard]] auto save_checkpoints_steps() const { return fields_.save_checkpoints_steps.value; }
  [[nodiscard]] auto save_checkpoints_secs() const { return fields_.save_checkpoints_secs.value; }
  [[nodiscard]] auto keep_checkpoint_max() const { return fields_.keep_checkpoint_max.value; }
  [[nodiscard]] auto keep_checkpoint_every_n_hours() const {
    return fields_.keep_checkpoint_every_n_hours.value;
  }
  [[nodiscard]] auto log_step_count_steps() const { return fields_.log_step_count_steps.value; }
  [[nodiscard]] const auto& protocol() const { return fields_.protocol.value; }
  [[nodiscard]] auto experimental_max_worker_delay_secs() const {
    return fields_.experimental_max_worker_delay_secs.value;
  }
  [[nodiscard]] auto session_creation_timeout_secs() const {
    return fields_.session_creation_timeout_secs.value;
  }
  [[nodiscard]] auto checkpoint_save_graph_def() const {
    return fields_.checkpoint_save_graph_def.value;
  }

  /// Returns nullopt if neither interval is positive, which disables checkpoints.
  [[nodiscard]] std::optional<Period> checkpoint_period() const;

  /// Returns a new copy of the device function, or null.
  [[nodiscard]] DeviceFn device_fn() const { return fields_.device_fn.value.value_or(nullptr); }

  [[nodiscard]] const TfConfig& tf_config() const { return tf_config_; }
  [[nodiscard]] const std::string& task_type() const { return tf_config_.task_type; }
  [[nodiscard]] int64_t task_id() const { return tf_config_.task_id; }
  [[nodiscard]] bool is_chief() const { return tf_config_.is_chief; }
  [[nodiscard]] const ClusterSpec& cluster_spec() const { return tf_config_.cluster_spec; }
  [[nodiscard]] const std::string& master() const { return tf_config_.master; }
  [[nodiscard]] const std::string& evaluation_master() const {
    return tf_config_.evaluation_master;
  }
  [[nodiscard]] int64_t num_ps_replicas() const { return tf_config_.num_ps_replicas; }
  [[nodiscard]] int64_t num_worker_replicas() const { return tf_config_.num_worker_replicas; }
  [[nodiscard]] auto global_id_in_cluster() const { return tf_config_.global_id_in_cluster; }
  [[nodiscard]] const auto& device_filters() const { return tf_config_.device_filters; }
  [[nodiscard]] const auto& service() const { return tf_config_.service; }

 private:
  void ApplyFields(const RunConfigFields& fields);

  RunConfigFields fields_;
  TfConfig tf_config_;
};

}  // namespace adagrow
