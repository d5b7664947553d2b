#include "features/label_set.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include <numeric>
#include "features/cell_parser.h"
#include "features/class_weights.h"
#include "features/label_scaling.h"
#include "heads/single_head.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

Head MakeHeadFromSources(const std::vector<LabelSource>& sources) {
  if (sources.size() == 1) return Head(sources.front().spec);
  std::vector<HeadSpec> specs;
  specs.reserve(sources.size());
  for (const LabelSource& source : sources) specs.push_back(source.spec);
  return Head(std::move(specs));
}

void ValidateHasRows(const Table& table) {
  if (table.row_count() == 0)
    ThrowInputError("{} has a header but no rows; expected at least 1 data row",
                    table.DescribeSources());
}

/// Throws an InputError if a label column is listed twice or also has another role.
void ValidateColumnRoles(const Table& table, const std::vector<HeadOptions>& heads,
                         const DataOptions& options) {
  for (const HeadOptions& head : heads) {
    std::set<const Column*> labels;
    for (const Column* column : table.FindColumns(head.label)) {
      if (column != nullptr && !labels.insert(column).second) {
        ThrowInputError("the label lists the column {} twice; remove one", Quote(column->name()));
      }
    }
    const auto validate_not_label = [&](const std::vector<std::string>& names,
                                        std::string_view flag, std::string_view remedy) {
      for (const Column* column : table.FindColumns(names)) {
        if (!labels.contains(column)) continue;
        ThrowInputError("{} and --label name the same column, {}; {}", flag, Quote(column->name()),
                        remedy);
      }
    };
    validate_not_label(head.weight, "--weight", "choose another column");
    if (!options.group.empty())
      validate_not_label({options.group}, "--group", "choose another column");
    if (!options.time.empty())
      validate_not_label({options.time}, "--time", "choose another column");
    validate_not_label(options.text, "--text", "choose another column");
    validate_not_label(options.numeric, "--numeric", "to predict a number, set --task regression");
    validate_not_label(options.categorical, "--categorical",
                       "to predict a class, set --task multiclass");
  }
}

/// Removes the rows in which no head has a label from `table` and from each of `labels`. Returns
/// the original indices of the remaining rows.
std::vector<size_t> DropUnlabelledRows(Table& table, std::vector<Array2D<double>>& labels) {
  std::vector<size_t> rows;
  for (size_t row = 0; row < table.row_count(); ++row) {
    const auto has_label = [&](const Array2D<double>& head_labels) {
      return std::ranges::any_of(head_labels.AsView().GetRow(row),
                                 [](double y) { return !std::isnan(y); });
    };
    if (std::ranges::any_of(labels, has_label)) rows.push_back(row);
  }
  if (rows.size() == table.row_count()) return rows;
  table.RetainRows(rows);
  for (Array2D<double>& head_labels : labels) {
    Array2D<double> kept_labels(rows.size(), head_labels.columns());
    GatherRows(head_labels, rows, kept_labels);
    head_labels = std::move(kept_labels);
  }
  return rows;
}

/// Removes the rows that are 0 in all `weight_columns`, before anything reads their other cells,
/// which may be placeholders. Keeps all rows of a complete dataset if all would be removed, so that
/// reading the weights reports it. Returns the original indices of the remaining rows.
std::vector<size_t> DropZeroWeightRows(Table& table, const std::vector<std::string>& weight_columns,
                                       DatasetCoverage coverage) {
  std::vector<size_t> rows(table.row_count());
  std::ranges::iota(rows, 0);
  const std::vector<const Column*> columns = table.FindColumns(weight_columns);
  if (columns.empty() || std::ranges::contains(columns, nullptr)) return rows;
  std::vector<bool> has_weight(rows.size());
  for (const Column* column : columns) {
    const std::vector<double> weights = ParseNumbers(table, *column).values;
    for (const size_t row : rows) has_weight[row] = has_weight[row] || weights[row] != 0;
  }
  if (coverage == DatasetCoverage::kComplete && !std::ranges::contains(has_weight, true))
    return rows;
  if (std::erase_if(rows, [&](size_t row) { return !has_weight[row]; }) > 0) table.RetainRows(rows);
  return rows;
}

/// Replaces each of `rows`, an index into `outer_rows`, by that entry.
std::vector<size_t> ComposeRowIndices(std::span<const size_t> outer_rows,
                                      std::vector<size_t> rows) {
  for (size_t& row : rows) row = outer_rows[row];
  return rows;
}

/// Splits a comma-separated `list` of column names. The longest match with a column of `table`
/// takes precedence, so a name may contain commas.
std::vector<std::string> SplitColumnNames(const Table& table, std::string_view list) {
  std::vector<std::string> names;
  for (size_t end = 0; end != std::string::npos; list.remove_prefix(end + 1)) {
    std::string name(list);
    for (end = std::string::npos;
         name.contains(',') && table.FindColumns({&name, 1}).front() == nullptr;) {
      name.resize(end = name.rfind(','));
    }
    names.push_back(std::move(name));
  }
  return names;
}

template <class Function>
void RestoreCustomFunction(const Function& replacement, Function& current, std::string_view name) {
  if (!replacement) return;
  if (!current) ThrowInputError("cannot set {0}: the head was trained without a custom {0}", name);
  current = replacement;
}

}  // namespace

std::vector<HeadOptions> ResolveHeadOptions(const Table& table, const DataOptions& options) {
  if (!options.head.empty()) return options.head;
  std::vector<HeadOptions> heads;
  for (const std::string& name : SplitColumnNames(table, options.label))
    heads.emplace_back(options.head_defaults).label = {name};
  return heads;
}

std::vector<std::string> GetTargetColumnNames(const Table& table, const DataOptions& options) {
  std::vector<std::string> names;
  for (const HeadOptions& head : ResolveHeadOptions(table, options)) {
    names.insert(names.end(), head.label.begin(), head.label.end());
    names.insert(names.end(), head.weight.begin(), head.weight.end());
  }
  return names;
}

LabelSet::LabelSet(std::vector<LabelSource> sources)
    : sources_(std::move(sources)), head_(MakeHeadFromSources(sources_)) {}

LabelSet LabelSet::Fit(Table& table, const DataOptions& options, std::vector<size_t>* kept_rows) {
  const std::vector<HeadOptions> heads = ResolveHeadOptions(table, options);
  ValidateColumnRoles(table, heads, options);
  ValidateHasRows(table);
  std::vector<std::string> weight_columns;
  if (std::ranges::all_of(heads, DropsZeroWeights)) {
    for (const HeadOptions& head : heads) weight_columns.append_range(head.weight);
  }
  const std::vector<size_t> weighted_rows =
      DropZeroWeightRows(table, weight_columns, DatasetCoverage::kComplete);
  std::vector<LabelSource> sources;
  std::vector<Array2D<double>> labels;
  for (const HeadOptions& head : heads) {
    LabelSource& source =
        sources.emplace_back(LabelSource::Infer(table, head, options.missing_values));
    if (heads.size() > 1 && head.name.empty()) {
      source.spec.name = fmt::format("{}", fmt::join(source.label_columns, "_"));
    }
    source.Fit(table, labels.emplace_back(source.ReadLabels(table)));
    source.spec.class_weights =
        ComputeClassWeights(table, source, labels.back(), head.class_weight);
  }
  std::vector<size_t> rows = DropUnlabelledRows(table, labels);
  if (kept_rows != nullptr) *kept_rows = ComposeRowIndices(weighted_rows, std::move(rows));
  return LabelSet(std::move(sources));
}

Labels LabelSet::Encode(Table& table) const {
  ValidateHasRows(table);
  return Encode(table, DatasetCoverage::kComplete, nullptr);
}

Labels LabelSet::EncodeChunk(Table& table, std::vector<size_t>* kept_rows) const {
  for (const LabelSource& source : sources_) table.AddOmittedColumns(source.label_columns);
  return Encode(table, DatasetCoverage::kChunk, kept_rows);
}

Labels LabelSet::Encode(Table& table, DatasetCoverage coverage,
                        std::vector<size_t>* kept_rows) const {
  std::vector<std::string> weight_columns;
  if (std::ranges::all_of(sources_, &LabelSource::drops_zero_weights)) {
    for (const LabelSource& source : sources_) weight_columns.append_range(source.weight_columns);
  }
  const std::vector<size_t> weighted_rows = DropZeroWeightRows(table, weight_columns, coverage);
  std::vector<Array2D<double>> raw_labels;
  raw_labels.reserve(sources_.size());
  for (const LabelSource& source : sources_)
    raw_labels.push_back(source.ReadLabels(table, coverage));
  std::vector<size_t> rows = DropUnlabelledRows(table, raw_labels);
  if (kept_rows != nullptr) *kept_rows = ComposeRowIndices(weighted_rows, std::move(rows));
  Labels labels{Matrix(table.row_count(), head_.label_width()),
                Matrix(table.row_count(), head_.label_width())};
  for (size_t i = 0; const HeadPart& part : head_.parts()) {
    const Array2D<double>& values = raw_labels[i];
    const Array2D<double> weights = sources_[i++].ReadWeights(table, values, coverage);
    for (size_t row = 0; row < table.row_count(); ++row) {
      for (size_t c = 0; c < part.label_width; ++c) {
        if (std::isnan(values(row, c))) continue;
        labels.values(row, part.label_offset + c) =
            GetLabelScaler(part.spec, c).Standardize(values(row, c));
        labels.weights(row, part.label_offset + c) = static_cast<float>(weights(row, c));
      }
    }
  }
  return labels;
}

std::optional<LabelSet> LabelSet::ProposeAlternative(const Table& table) const {
  if (sources_.size() != 1 || sources_.front().spec.label_scale.empty()) return {};
  LabelSource source = sources_.front();
  const Array2D<double> labels = source.ReadLabels(table);
  std::optional<HeadSpec> spec =
      ProposeLabelScaling(labels, source.ReadWeights(table, labels), source.spec);
  if (!spec) return {};
  source.spec = *std::move(spec);
  return LabelSet({std::move(source)});
}

void LabelSet::AllowNegativeLabelsOf(const Table& table) {
  std::vector<LabelSource> sources = sources_;
  for (LabelSource& source : sources) {
    if (source.spec.non_negative_columns.empty()) continue;
    const Array2D<double> labels = source.ReadLabels(table, DatasetCoverage::kChunk);
    for (size_t i = 0; const double label : labels.AsSpan()) {
      if (const size_t column = i++ % labels.columns(); label < 0)
        std::erase(source.spec.non_negative_columns, column);
    }
  }
  *this = LabelSet(std::move(sources));
}

std::vector<LabelReport> LabelSet::MakeReports() const {
  std::vector<LabelReport> reports;
  reports.reserve(sources_.size());
  for (const LabelSource& source : sources_) {
    reports.push_back({.name = source.spec.name,
                       .columns = source.label_columns,
                       .task = source.spec.task,
                       .classes = source.spec.label_vocabulary,
                       .quantiles = source.spec.quantiles,
                       .weight = source.weight_columns,
                       .metric = source.spec.metric,
                       .class_weights = source.spec.class_weights,
                       .decision_threshold = source.spec.decision_threshold,
                       .decision_factors = source.spec.decision_factors,
                       .note = source.note});
  }
  return reports;
}

std::vector<float> LabelSet::ComputeStrata(const Labels& labels) const {
  // Prefer a classification head: unbalanced folds harm a rare class more than a numeric label.
  const auto parts = head_.parts();
  const auto classification_part =
      std::ranges::find_if(parts, [](auto& p) { return HasClasses(p.spec.task); });
  const HeadPart& part = classification_part != parts.end() ? *classification_part : parts.front();
  const ConstMatrixView head_labels = part.Slice(labels.AsView()).labels;
  std::vector<float> strata(head_labels.rows);
  if (part.spec.task != Task::kMultilabel) {
    for (size_t row = 0; row < head_labels.rows; ++row) strata[row] = head_labels(row, 0);
    return strata;
  }
  // Multilabel: stratify each row by its rarest class.
  std::vector<double> counts(head_labels.columns);
  for (size_t row = 0; row < head_labels.rows; ++row) {
    for (size_t c = 0; c < head_labels.columns; ++c) counts[c] += head_labels(row, c);
  }
  for (size_t row = 0; row < head_labels.rows; ++row) {
    double min_class_count = HUGE_VAL;
    for (size_t c = 0; c < head_labels.columns; ++c) {
      if (head_labels(row, c) == 0 || counts[c] >= min_class_count) continue;
      min_class_count = counts[c];
      strata[row] = static_cast<float>(c + 1);
    }
  }
  return strata;
}

void LabelSet::SetDecisionRules(const Head& tuned_head) {
  for (size_t i = 0; const HeadPart& part : tuned_head.parts()) sources_.at(i++).spec = part.spec;
  head_ = tuned_head;
}

void LabelSet::RestoreCustomFunctions(std::span<const HeadOptions> heads) {
  std::vector<LabelSource> sources = sources_;
  for (size_t i = 0; i < heads.size(); ++i) {
    const HeadOptions& head = heads[i];
    if (!head.loss_fn && !head.inverse_link_fn) continue;
    const auto named_source =
        std::ranges::find(sources, head.name, [](auto& s) { return s.spec.name; });
    const size_t index =
        head.name.empty() ? i : static_cast<size_t>(named_source - sources.begin());
    if (index >= sources.size()) {
      ThrowInputError("the model has no head {}; it has {}",
                      head.name.empty() ? std::to_string(i + 1) : Quote(head.name),
                      FormatCount(sources.size(), "head"));
    }
    RestoreCustomFunction(head.loss_fn, sources[index].spec.loss_fn, "loss_fn");
    RestoreCustomFunction(head.inverse_link_fn, sources[index].spec.inverse_link_fn,
                          "inverse_link_fn");
  }
  *this = LabelSet(std::move(sources));
}

}  // namespace adagrow
