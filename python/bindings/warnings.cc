#include "python/bindings/warnings.h"

#include <fmt/ranges.h>

#include "features/target_leakage.h"
#include "python/bindings/bindings.h"
#include "support/text.h"

namespace adagrow::python {
namespace {

bool IsExcludedByUser(const ColumnReport& column, const TrainOptions& options) {
  const std::string name = FoldCase(column.name);
  return name == FoldCase(options.group) || std::ranges::contains(options.ignore, name, FoldCase);
}

/// Issues one warning that lists the columns that match `predicate`, with their notes.
void WarnAboutColumns(const ModelReport& report, std::string_view summary, const char* class_name,
                      const std::function<bool(const ColumnReport&)>& predicate) {
  constexpr size_t kMaxListedColumns = 8;
  std::vector<std::string> entries;
  for (const ColumnReport& column : report.columns) {
    if (predicate(column))
      entries.push_back(fmt::format("{} ({})", Quote(column.name), column.note));
  }
  const size_t column_count = entries.size();
  if (column_count == 0) return;
  if (column_count > kMaxListedColumns) {
    entries.resize(kMaxListedColumns);
    entries.push_back(fmt::format("and {} more", column_count - kMaxListedColumns));
  }
  EmitWarning(fmt::format("{} {}: {}", summary, FormatCount(column_count, "column"),
                          fmt::join(entries, ", ")),
              class_name);
}

}  // namespace

void EmitWarning(const std::string& message, const char* class_name) {
  const nb::gil_scoped_acquire acquire;
  nb::module_::import_("adagrow._training")
      .attr("emit_engine_warning")(
          nb::bytes(message.data(), message.size()).attr("decode")("utf-8", "replace"),
          nb::module_::import_("adagrow.errors").attr(class_name));
}

void WarnAboutTrainingData(const ModelReport& report, const TrainOptions& options) {
  WarnAboutColumns(report, "the label is almost determined by", "LeakageWarning",
                   [](const ColumnReport& column) { return column.note.contains(kLeakageNote); });
  WarnAboutColumns(
      report, "training ignores", "IgnoredInputWarning", [&](const ColumnReport& column) {
        return column.kind == ColumnKind::kIgnored && !IsExcludedByUser(column, options);
      });
  WarnAboutColumns(report, "training ignores invalid cells of", "IgnoredInputWarning",
                   [](const ColumnReport& column) {
                     return column.kind != ColumnKind::kIgnored &&
                            column.note.contains(" read as missing in ");
                   });
  // A weight of 0 asks for the row to be ignored.
  const bool is_weighted = !report.labels.front().weight.empty();
  if (report.unlabelled_rows == 0 ||
      (is_weighted && !report.labels.front().note.contains("missing label")))
    return;
  EmitWarning(fmt::format("training ignores {} with a missing label{}",
                          FormatCount(report.unlabelled_rows, "row"),
                          is_weighted ? " or a weight of 0" : ""),
              "IgnoredInputWarning");
}

void WarnIfConstant(const ModelReport& report) {
  const auto has_zero_weight = [](const MemberReport& member) { return member.weight == 0.0; };
  if (!std::ranges::all_of(report.members, has_zero_weight)) return;
  EmitWarning(fmt::format("the model predicts a constant, since no candidate had improved on one "
                          "when training ended (stop reason: {})",
                          report.stop_reason),
              "ConstantModelWarning");
}

}  // namespace adagrow::python
