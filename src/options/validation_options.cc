// Options for cross-validation and validation data.
#include "options/option_schema.h"
#include "options/option_sections.h"
#include "options/option_table.h"

namespace adagrow::option_table {
namespace {

constexpr auto kValidationOptions = std::to_array<OptionDefinition>({
    MarkCommon({"folds", ADAGROW_FIELD(folds), kModel, "N",
                "Number of cross-validation folds; each member averages one model per fold "
                "(default: 4, 6 or 8 by preset in the automatic search, otherwise no folds)",
                Range{2, 100}}),
    MarkCommon({"valid", ADAGROW_FIELD(valid), kRun, "A,B",
                "Validation files, whose rows are evaluated but never trained on (default: none)"}),
    MarkCommon({"holdout", ADAGROW_FIELD(holdout), kModel, "X",
                "Fraction of the rows to hold out for validation (default: none; with --stream, "
                "0.1 but at most 50000 rows)",
                Range{0.001, 0.9}}),
    MarkCommon(
        {"group", ADAGROW_FIELD(group), kModel, "COLUMN",
         "Column for grouped cross-validation: rows with equal values are held out together"}),
    MarkCommon({"time", ADAGROW_FIELD(time), kModel, "COLUMN",
                "Date or numeric column for time series cross-validation: each fold is validated "
                "on rows later than its training rows"}),
    {"out_of_fold", ADAGROW_FIELD(out_of_fold), kRun, "FILE",
     "CSV or Parquet file, by its extension, to which each row's out-of-fold prediction is "
     "written"},
    {"out_of_fold_keys", ADAGROW_FIELD(out_of_fold_keys), kRun, "A,B",
     "Input columns to copy in front of the out-of-fold predictions"},
});

}  // namespace

void AddValidationOptions(std::vector<OptionSpec>& schema) {
  AddOptions(schema, "Validation", kValidationOptions);
}

}  // namespace adagrow::option_table
