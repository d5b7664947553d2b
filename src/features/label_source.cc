#include "features/label_source.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "adagrow/limits.h"
#include "features/label_parser.h"
#include "features/label_scaling.h"
#include "features/sentinel_values.h"
#include "features/unit_symbols.h"
#include "features/vocabulary.h"
#include "heads/single_head.h"
#include "support/parse_enum.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

std::string FormatLabelLocation(const Table& table, const std::vector<std::string>& columns) {
  return fmt::format("{}: the label {}", table.DescribeSources(), QuoteList(columns));
}

/// Returns `names` as written in the header of `table`. Throws an InputError if a column is absent.
std::vector<std::string> ResolveColumnNames(const Table& table,
                                            const std::vector<std::string>& names,
                                            std::string_view role) {
  const std::vector<const Column*> found = table.FindColumns(names);
  std::vector<std::string> resolved_names;
  for (size_t i = 0; i < names.size(); ++i) {
    if (found[i] == nullptr) table.ThrowMissingColumn(names[i], role);
    resolved_names.push_back(found[i]->name());
  }
  return resolved_names;
}

void ValidateLabelClasses(const Table& table, const Column& column, const LabelSource& source,
                          bool is_inferred) {
  const std::vector<std::string>& names = source.spec.label_vocabulary;
  const std::string location = FormatLabelLocation(table, source.label_columns);
  if (source.spec.task == Task::kBinary && names.size() > 2) {
    ThrowInputError(
        "{} has {} values ({}), but a binary task requires 2; fix the labels, or set --task "
        "multiclass or --task regression",
        location, names.size(), QuoteList(names, 6));
  }
  if (names.size() > limits::kMaxClasses) {
    ThrowInputError(
        "{} has {} values, above the limit of {} classes; check --label{}", location, names.size(),
        limits::kMaxClasses,
        ParseNumbers(table, column).valid_count > 0 ? ", or set --task regression" : "");
  }
  if (!is_inferred || names.size() <= 2) return;
  const auto ids = ParseClassLabels(table, column, names);
  if (std::cmp_equal(std::ranges::count_if(ids, [](double id) { return id >= 0; }), names.size())) {
    ThrowInputError(
        "{} has a unique string in every row ({}), so there is nothing to learn; check --label",
        location, QuoteList(names, 3));
  }
}

/// Sets the task and the classes of a single-column label.
void InferSingleColumnLabel(const Table& table, const HeadOptions& options,
                            std::optional<Task> task, LabelSource& source) {
  HeadSpec& spec = source.spec;
  std::optional<Column> copy;
  const Column& column =
      MaskSentinels(table, table.RequireColumn(source.label_columns[0], "the label"),
                    source.missing_value_sentinels, copy);
  if (task == Task::kMultilabel) {
    source.class_separator = options.class_separator.value_or(FindClassSeparator(column));
  }
  if (task) spec.task = *task;
  if (task && !HasClasses(*task)) return;
  const bool has_vocabulary = !spec.label_vocabulary.empty();
  if (has_vocabulary && !task) spec.task = Task::kMulticlass;
  if (!has_vocabulary) {
    auto names = task == Task::kMultilabel
                     ? FindClasses(FindListItems(column, source.class_separator))
                     : InferLabelClasses(table, column);
    if (!task) spec.task = InferTask(table, column, names.size());
    if (!HasClasses(spec.task)) return;
    spec.label_vocabulary = std::move(names);
  }
  if (!has_vocabulary || spec.task != Task::kBinary)
    ValidateLabelClasses(table, column, source, !task && !has_vocabulary);
  const size_t class_count = spec.label_vocabulary.size();
  if (spec.task == Task::kMulticlass && class_count == 2) spec.task = Task::kBinary;
  spec.dimension = spec.task == Task::kBinary ? 1 : class_count;
}

/// Sets the task and the classes of a multi-column label.
void InferMultiColumnLabel(const Table& table, std::optional<Task> task, LabelSource& source) {
  HeadSpec& spec = source.spec;
  const auto are_all_boolean = [&] {
    return std::ranges::all_of(table.FindColumns(source.label_columns), [&](const Column* column) {
      std::optional<Column> copy;
      return IsBooleanColumn(MaskSentinels(table, *column, source.missing_value_sentinels, copy));
    });
  };
  spec.task = task.value_or(Task::kRegression);
  if (!task && are_all_boolean()) spec.task = Task::kMultilabel;
  if (!HasLossPerDimension(spec.task) && spec.task != Task::kMultilabel) {
    ThrowInputError(
        "{} has {}, but a {} task requires 1; declare a separate [[head]] for each column",
        FormatLabelLocation(table, source.label_columns),
        FormatCount(source.label_columns.size(), "column"), GetEnumName(spec.task));
  }
  spec.dimension = source.label_columns.size();
  if (spec.task == Task::kMultilabel && spec.label_vocabulary.empty()) {
    spec.label_vocabulary = source.label_columns;
  }
}

/// Whether the metric is a regression metric and the label column contains numbers. Ratings from 1
/// to 5 are then not inferred as classes.
bool IsRegressionImpliedByMetric(const Table& table, const LabelSource& source) {
  const std::optional<Metric> metric = source.spec.metric;
  return (metric == Metric::kRmse || metric == Metric::kMae || metric == Metric::kPinball) &&
         ParseNumbers(table, table.RequireColumn(source.label_columns[0], "the label"))
                 .valid_count > 0;
}

/// Converts regression to a quantile task for MAE and the pinball loss. Throws an InputError if
/// `metric` does not support the task.
void AdaptTaskToMetric(const Table& table, Metric metric, LabelSource& source) {
  HeadSpec& spec = source.spec;
  const bool is_single_column = source.label_columns.size() == 1;
  if (spec.task == Task::kRegression && is_single_column &&
      IsMetricSupported(metric, Task::kQuantile))
    spec.task = Task::kQuantile;
  if (IsMedian(spec) && spec.quantiles.empty()) spec.quantiles = {0.5};
  if (IsMetricSupported(metric, spec.task)) return;
  std::vector<std::string> supported_metrics;
  for (const std::string_view name : GetEnumNames(metric)) {
    if (IsMetricSupported(ParseEnum<Metric>(std::string(name)), spec.task))
      supported_metrics.emplace_back(name);
  }
  ThrowInputError(
      "{} has the task {}, which the metric {} does not support; choose one of {}, or use {}",
      FormatLabelLocation(table, source.label_columns), GetEnumName(spec.task), GetEnumName(metric),
      QuoteList(supported_metrics),
      is_single_column ? "another --task" : "a separate [[head]] for each column");
}

/// Returns one symbol of each label column, or "" if it has none. Reading rejects any other.
std::vector<std::string> FindLabelUnitSymbols(const Table& table,
                                              const std::vector<std::string>& names) {
  std::vector<std::string> label_symbols;
  for (const Column* column : table.FindColumns(names)) {
    const auto symbols = FindUnitSymbols(*column, ParseNumbers(table, *column).values);
    label_symbols.push_back(symbols.empty() ? "" : symbols.back());
  }
  return label_symbols;
}

std::vector<size_t> FindClassIds(const HeadSpec& spec, const std::vector<std::string>& names) {
  const Vocabulary classes(spec.label_vocabulary);
  std::vector<size_t> ids;
  for (const std::string& name : names) {
    const auto id = classes.Find(name);
    if (!id && spec.task == Task::kMultilabel) {
      ThrowInputError(
          "classes_for_class_based_metrics contains the unknown class {}; expected one of {}",
          Quote(name), QuoteList(classes.entries()));
    }
    ids.push_back(id.value_or(0));  // Head rejects this setting for any other task.
  }
  return ids;
}

/// Returns a note with the count and contents of the unlabelled cells, or "" if there are none.
std::string DescribeMissingLabels(const Table& table, const LabelSource& source,
                                  const Array2D<double>& labels) {
  std::set<std::string> missing_tokens;
  size_t missing_count = 0;
  const std::vector<const Column*> columns = table.FindColumns(source.label_columns);
  for (size_t row = 0; row < labels.rows(); ++row) {
    for (size_t c = 0; c < columns.size(); ++c) {
      if (!std::isnan(labels(row, c))) continue;
      missing_tokens.insert(columns[c]->FormatCell(row));
      ++missing_count;
    }
  }
  if (missing_count == 0) return "";
  const bool has_empty_cell = missing_tokens.erase("") > 0;
  return fmt::format("missing label in {} ({}{}{})", FormatCount(missing_count, "cell"),
                     has_empty_cell ? "empty" : "",
                     has_empty_cell && !missing_tokens.empty() ? ", " : "",
                     QuoteList(std::vector(missing_tokens.begin(), missing_tokens.end())));
}

/// Returns the end of an error message that names the cells that were read as missing, if any.
std::string FormatMissingLabelHint(const Table& table, const LabelSource& source,
                                   const Array2D<double>& labels) {
  const std::string description = DescribeMissingLabels(table, source, labels);
  return description.empty()
             ? ""
             : fmt::format(
                   "; {}: to keep such a value as a class, rename it, or list the classes "
                   "in label_vocabulary of a [[head]]",
                   description);
}

void ValidateNonConstantLabel(const Table& table, const LabelSource& source,
                              const Array2D<double>& labels) {
  std::optional<size_t> example_row;
  for (size_t c = 0; c < labels.columns(); ++c) {
    double first_label = NAN;
    for (size_t row = 0; row < labels.rows(); ++row) {
      if (std::isnan(labels(row, c))) continue;
      if (std::isnan(first_label)) first_label = labels(row, c);
      if (labels(row, c) != first_label) return;
      example_row = example_row.value_or(row);
    }
  }
  ThrowInputError(
      "{} has only one value, {}, so there is nothing to learn; add {}, or "
      "check --label{}",
      FormatLabelLocation(table, source.label_columns),
      Quote(table.RequireColumn(source.label_columns[0], "the label")
                .FormatCell(example_row.value_or(0))),
      fmt::format("rows with another {}{}", HasClasses(source.spec.task) ? "class" : "value",
                  source.weight_columns.empty() ? "" : " and a weight above 0"),
      FormatMissingLabelHint(table, source, labels));
}

/// Weights that are not normalized must be representable as float.
double GetMaxRowWeight(bool standardize, DatasetCoverage coverage) {
  return standardize && coverage == DatasetCoverage::kComplete ? std::numeric_limits<double>::max()
                                                               : std::numeric_limits<float>::max();
}

void ValidateRowWeight(double weight, double max_weight, const Table& table, const Column& column,
                       size_t row) {
  if (weight >= 0 && weight <= max_weight) return;
  ThrowInputError("{}: {} is not a valid row weight; expected a number {}",
                  table.FormatCellLocation(row, column), Quote(column.FormatCell(row)),
                  weight > max_weight && std::isfinite(weight)
                      ? fmt::format("below {:.0e}", max_weight)
                      : "of 0 or more");
}

}  // namespace

LabelSource LabelSource::Infer(const Table& table, const HeadOptions& options,
                               std::vector<double> sentinels) {
  LabelSource source{.spec = {.name = options.name,
                              .label_vocabulary = options.label_vocabulary,
                              .loss_reduction = options.loss_reduction,
                              .thresholds = options.thresholds,
                              .quantiles = options.quantiles,
                              .head_weight = options.head_weight,
                              .compute_full_loss = options.compute_full_loss,
                              .auc_thresholds = options.auc_thresholds,
                              .metric = options.metric,
                              .decision_threshold = options.decision_threshold,
                              .loss_fn = options.loss_fn,
                              .inverse_link_fn = options.inverse_link_fn},
                     .label_columns = ResolveColumnNames(table, options.label, "the label"),
                     .weight_columns = ResolveColumnNames(table, options.weight, "the weight"),
                     .missing_value_sentinels = std::move(sentinels),
                     .standardize = options.standardize,
                     .drops_zero_weights = DropsZeroWeights(options)};
  HeadSpec& spec = source.spec;
  std::optional<Task> task = options.task;
  if (!task && !spec.quantiles.empty()) task = Task::kQuantile;
  if (!task && spec.inverse_link_fn) task = Task::kRegression;
  if (!task && spec.metric && IsRegressionImpliedByMetric(table, source)) task = Task::kRegression;
  if (source.label_columns.size() == 1) {
    InferSingleColumnLabel(table, options, task, source);
  } else {
    InferMultiColumnLabel(table, task, source);
  }
  if (spec.metric) AdaptTaskToMetric(table, *spec.metric, source);
  if (!HasClasses(spec.task)) {
    spec.label_names = source.label_columns;
    source.unit_symbols = FindLabelUnitSymbols(table, source.label_columns);
  }
  if (spec.task == Task::kQuantile && spec.quantiles.empty()) spec.quantiles = {0.1, 0.5, 0.9};
  std::ranges::sort(spec.quantiles);
  spec.classes_for_class_based_metrics =
      FindClassIds(spec, options.classes_for_class_based_metrics);
  const std::string location = FormatLabelLocation(table, source.label_columns);
  if (options.class_separator && source.class_separator == 0) {
    ThrowInputError(
        "{} sets class_separator, which requires 1 label column and the task multilabel; got {} "
        "and the task {}",
        location, FormatCount(source.label_columns.size(), "column"), GetEnumName(spec.task));
  }
  const size_t weight_column_count = source.weight_columns.size();
  if (weight_column_count > 1 &&
      (!HasLossPerDimension(spec.task) || weight_column_count != source.label_columns.size())) {
    ThrowInputError("{} has {}; expected 1, or one per column of a regression or poisson label",
                    location, FormatCount(weight_column_count, "weight column"));
  }
  return source;
}

Array2D<double> LabelSource::ReadLabels(const Table& table, DatasetCoverage coverage) const {
  std::vector<const Column*> found =
      table.FindColumns(ResolveColumnNames(table, label_columns, "the label"));
  std::vector<std::optional<Column>> copies(found.size());
  for (size_t c = 0; c < found.size(); ++c)
    found[c] = &MaskSentinels(table, *found[c], missing_value_sentinels, copies[c]);
  const bool has_class_names = spec.task == Task::kBinary || spec.task == Task::kMulticlass;
  Array2D<double> labels =
      class_separator != 0
          ? ParseMultiHotLabels(table, *found[0], class_separator, spec.label_vocabulary)
          : Array2D<double>(table.row_count(), label_columns.size());
  for (size_t c = 0; c < label_columns.size(); ++c) {
    bool has_label = coverage == DatasetCoverage::kChunk;
    if (class_separator == 0) {
      const auto values = has_class_names
                              ? ParseClassLabels(table, *found[c], spec.label_vocabulary)
                              : ParseNumericLabels(table, *found[c], spec.task);
      if (!has_class_names && c < unit_symbols.size() && !unit_symbols[c].empty())
        ValidateUnitSymbols(table, *found[c], values, {&unit_symbols[c], 1});
      for (size_t row = 0; row < values.size(); ++row) labels(row, c) = values[row];
    }
    for (size_t row = 0; row < labels.rows() && c < labels.columns() && !has_label; ++row) {
      has_label = !std::isnan(labels(row, c));
    }
    if (!has_label) {
      ThrowInputError(
          "{} is missing in every row; add labels, or check --label{}",
          FormatLabelLocation(table, {found[c]->name()}),
          label_columns.size() == 1 ? FormatMissingLabelHint(table, *this, labels) : "");
    }
  }
  return labels;
}

Array2D<double> LabelSource::ReadWeights(const Table& table, const Array2D<double>& labels,
                                         DatasetCoverage coverage) const {
  const std::vector<const Column*> found = table.FindColumns(weight_columns);
  const double max_weight = GetMaxRowWeight(standardize, coverage);
  Array2D<double> weights(labels.rows(), labels.columns());
  const Column* column = nullptr;
  std::vector<double> raw_weights;
  long double total = 0;
  for (size_t c = 0; c < labels.columns(); ++c) {
    if (c < found.size()) column = found[c];
    if (c < found.size() && column != nullptr) raw_weights = ParseNumbers(table, *column).values;
    for (size_t row = 0; row < labels.rows(); ++row) {
      if (std::isnan(labels(row, c))) continue;
      if (column != nullptr) ValidateRowWeight(raw_weights[row], max_weight, table, *column, row);
      total += weights(row, c) = column != nullptr ? raw_weights[row] : 1;
    }
  }
  if (coverage == DatasetCoverage::kChunk) return weights;
  if (total == 0) {
    ThrowInputError("{}: every weight in {} is 0; expected at least one positive weight",
                    table.DescribeSources(), QuoteList(weight_columns));
  }
  if (standardize) {
    const long double mean = total / static_cast<long double>(weights.AsSpan().size());
    for (double& value : weights.AsSpan()) value = static_cast<double>(value / mean);
  }
  return weights;
}

void LabelSource::Fit(const Table& table, const Array2D<double>& labels) {
  ValidateNonConstantLabel(table, *this, labels);
  note = DescribeMissingLabels(table, *this, labels);
  if (!HasClasses(spec.task)) AppendNote(note, DescribeLikelySentinel(labels.AsSpan()));
  const Array2D<double> weights = ReadWeights(table, labels);
  if (!standardize || !IsStandardized(spec.task) || spec.loss_fn || spec.inverse_link_fn) return;
  FitLabelScaling(labels, weights, spec);
}

}  // namespace adagrow
