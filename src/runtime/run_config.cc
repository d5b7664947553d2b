#include "adagrow/run_config.h"

#include "support/file_system.h"
#include "support/text.h"
#include "support/throw_config_error.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;

/// Calls `visit(name, pointer to member)` for each field.
template <class Visit>
void ForEachField(Visit visit) {
  using Fields = RunConfigFields;
  visit("model_dir", &Fields::model_dir);
  visit("tf_random_seed", &Fields::tf_random_seed);
  visit("save_summary_steps", &Fields::save_summary_steps);
  visit("save_checkpoints_steps", &Fields::save_checkpoints_steps);
  visit("save_checkpoints_secs", &Fields::save_checkpoints_secs);
  visit("keep_checkpoint_max", &Fields::keep_checkpoint_max);
  visit("keep_checkpoint_every_n_hours", &Fields::keep_checkpoint_every_n_hours);
  visit("log_step_count_steps", &Fields::log_step_count_steps);
  visit("device_fn", &Fields::device_fn);
  visit("protocol", &Fields::protocol);
  visit("experimental_max_worker_delay_secs", &Fields::experimental_max_worker_delay_secs);
  visit("session_creation_timeout_secs", &Fields::session_creation_timeout_secs);
  visit("checkpoint_save_graph_def", &Fields::checkpoint_save_graph_def);
}

[[noreturn]] void ThrowInvalidField(std::string_view name, std::string_view expected,
                                    std::string_view actual) {
  ThrowConfigError(fmt::format("invalid:{}", name), "{} must be {}; got {}", name, expected,
                   actual);
}

std::string FormatFieldValue(const RunConfigFields::Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return fmt::format("{}", *flag);
  if (const auto* integer = std::get_if<int64_t>(&value)) return fmt::format("{}", *integer);
  if (const auto* number = std::get_if<double>(&value)) return fmt::format("{:#}", *number);
  return Quote(std::get<std::string>(value));
}

template <class T>
std::optional<T> ConvertFieldValue(std::string_view name, const RunConfigFields::Value& value) {
  if (std::holds_alternative<std::monostate>(value)) return std::nullopt;
  if constexpr (std::is_same_v<T, bool>) {
    if (const auto* flag = std::get_if<bool>(&value)) return *flag;
    ThrowInvalidField(name, "true or false", FormatFieldValue(value));
  } else if constexpr (std::is_arithmetic_v<T>) {
    if (const auto* integer = std::get_if<int64_t>(&value)) return static_cast<T>(*integer);
    if (const auto* number = std::get_if<T>(&value)) return *number;
    ThrowInvalidField(name, std::is_integral_v<T> ? "an integer" : "a number",
                      FormatFieldValue(value));
  } else if constexpr (std::is_same_v<T, DeviceFn>) {
    ThrowInvalidField(name, "a function", FormatFieldValue(value));
  } else {
    if (const auto* text = std::get_if<std::string>(&value)) return *text;
    ThrowInvalidField(name, "a string", FormatFieldValue(value));
  }
}

template <class T>
void ValidateNonNegativeField(std::string_view name, const FieldOverride<T>& field) {
  if (!field.value || *field.value >= 0) return;
  ThrowInvalidField(name, "0 or more", fmt::format("{}", *field.value));
}

template <class T>
void ValidatePositiveField(std::string_view name, const FieldOverride<T>& field) {
  if (!field.value || *field.value > 0) return;
  ThrowInvalidField(name, "greater than 0", fmt::format("{}", *field.value));
}

void ValidateRunConfigFields(const RunConfigFields& fields) {
  if (const auto& directory = fields.model_dir.value) {
    if (directory->empty())
      ThrowConfigError("empty_model_dir", "model_dir is empty; expected a directory path");
    ValidatePath(*directory, "model_dir");
  }
  if (fields.save_checkpoints_steps.value && fields.save_checkpoints_secs.value) {
    ThrowConfigError(
        "both_checkpoint_intervals",
        "save_checkpoints_steps={} and save_checkpoints_secs={} are mutually exclusive; set "
        "only one",
        *fields.save_checkpoints_steps.value, *fields.save_checkpoints_secs.value);
  }
  ValidateNonNegativeField("save_summary_steps", fields.save_summary_steps);
  ValidateNonNegativeField("save_checkpoints_steps", fields.save_checkpoints_steps);
  ValidateNonNegativeField("save_checkpoints_secs", fields.save_checkpoints_secs);
  ValidateNonNegativeField("keep_checkpoint_max", fields.keep_checkpoint_max);
  ValidatePositiveField("keep_checkpoint_every_n_hours", fields.keep_checkpoint_every_n_hours);
  ValidatePositiveField("log_step_count_steps", fields.log_step_count_steps);
  ValidatePositiveField("session_creation_timeout_secs", fields.session_creation_timeout_secs);
  const std::string protocol = fields.protocol.value.value_or("grpc");
  if (protocol != "grpc" && protocol != "grpc+verbs") {
    ThrowInvalidField("protocol", "grpc or grpc+verbs", Quote(protocol));
  }
}

}  // namespace

void RunConfigFields::Set(std::string_view name, const Value& value) {
  std::vector<std::string> names;
  bool found = false;
  ForEachField(
      [&]<class T>(std::string_view field_name, FieldOverride<T> RunConfigFields::* field) {
        names.emplace_back(field_name);
        if (field_name != name) return;
        this->*field = ConvertFieldValue<T>(name, value);
        found = true;
      });
  if (found) return;
  ThrowConfigError("not_replaceable", "{} is not a settable field of RunConfig; expected one of {}",
                   Quote(name), QuoteList(names, names.size()));
}

RunConfig::RunConfig(const RunConfigFields& fields, TfConfig task_config)
    : fields_{.save_summary_steps = 100,
              .keep_checkpoint_max = 5,
              .keep_checkpoint_every_n_hours = 10'000,
              .log_step_count_steps = 100,
              .session_creation_timeout_secs = 7200,
              .checkpoint_save_graph_def = true},
      tf_config_(std::move(task_config)) {
  if (!fields.save_checkpoints_steps.is_specified) fields_.save_checkpoints_secs = 600;
  ApplyFields(fields);
  if (!tf_config_.model_dir) return;
  if (const auto& directory = fields.model_dir.value;
      directory && directory->string() != *tf_config_.model_dir) {
    ThrowConfigError(
        "model_dir_conflict",
        "model_dir is {} but TF_CONFIG has {}; use the same path in both, or set only one",
        Quote(directory->string()), Quote(*tf_config_.model_dir));
  }
  ApplyFields({.model_dir = fs::path(*tf_config_.model_dir)});
}

RunConfig RunConfig::Replace(const RunConfigFields& fields) const {
  RunConfig copy = *this;
  copy.ApplyFields(fields);
  return copy;
}

void RunConfig::ApplyFields(const RunConfigFields& fields) {
  ValidateRunConfigFields(fields);
  if (fields.save_checkpoints_steps.value) fields_.save_checkpoints_secs = std::nullopt;
  if (fields.save_checkpoints_secs.value) fields_.save_checkpoints_steps = std::nullopt;
  ForEachField([&](std::string_view /*name*/, auto field) {
    if ((fields.*field).is_specified) fields_.*field = fields.*field;
  });
}

std::optional<Period> RunConfig::checkpoint_period() const {
  if (save_checkpoints_steps() > 0) return Period{.every_steps = save_checkpoints_steps()};
  if (save_checkpoints_secs() > 0) return Period{.every_secs = save_checkpoints_secs()};
  return std::nullopt;
}

}  // namespace adagrow
