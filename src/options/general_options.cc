// Options for columns, the search, limits, file parsing and networks.
#include "options/option_schema.h"
#include "options/option_sections.h"
#include "options/option_table.h"
#include "table/text_encoding.h"

namespace adagrow::option_table {
namespace {

constexpr auto kColumnOptions = std::to_array<OptionDefinition>({
    MarkCommon({"numeric", ADAGROW_FIELD(numeric), kModel, "A,B",
                "Columns to treat as numeric features, overriding type inference"}),
    MarkCommon({"categorical", ADAGROW_FIELD(categorical), kModel, "A,B",
                "Columns to treat as categorical features, overriding type inference"}),
    MarkCommon({"text", ADAGROW_FIELD(text), kModel, "A,B",
                "Columns to treat as free-text features, overriding type inference"}),
    MarkCommon(
        {"ignore", ADAGROW_FIELD(ignore), kModel, "A,B", "Columns to exclude from the features"}),
    {"missing_values", ADAGROW_FIELD(missing_values), kModel, "X,Y",
     "Sentinel numbers to treat as missing values, such as -999", Range{-1e300, 1e300}},
});

constexpr auto kSearchOptions = std::to_array<OptionDefinition>({
    MarkCommon({"preset", ADAGROW_FIELD(preset), kModel, "PRESET",
                "Search effort, which sets the compute budget, the fold count and the model sizes "
                "(default: default)"}),
    {"learners", ADAGROW_FIELD(learners), kModel, "A,B",
     "Model families that the automatic search may train (default: all)"},
    {"monotone", ADAGROW_FIELD(monotone), kModel, "COLUMN=+|-",
     "Monotonic constraints on numeric columns: + for non-decreasing and - for non-increasing "
     "predictions. Restricts the search to boosting"},
    MarkCommon(
        {"seed", ADAGROW_FIELD(seed), kModel, "N",
         "Random seed for folds, weight initialization, shuffling and dropout (default: 0)"}),
});

constexpr auto kLimitOptions = std::to_array<OptionDefinition>({
    {"max_steps", ADAGROW_FIELD(max_steps), kRun, "N",
     "Global step at which training stops. A step is one batch, or one fold of one candidate in "
     "k-fold training (default: no limit)",
     Range{1}},
    {"steps", ADAGROW_FIELD(steps), kRun, "N",
     "Number of additional steps to train in this run; excludes --max-steps (default: no limit)",
     Range{1}},
    MarkCommon({"time_limit", ADAGROW_FIELD(time_limit), kRun, "SECONDS",
                "Wall-clock time budget in seconds, including data loading (default: no limit)",
                Range{0.001, 1e8}}),
    {"max_iterations", ADAGROW_FIELD(max_iterations), kRun, "N",
     "Maximum number of AdaNet iterations (default: set by the preset; 10 in classic AdaNet if no "
     "other limit is set)",
     Range{1}},
    MarkCommon({"threads", ADAGROW_FIELD(threads), kRun, "N",
                "Number of threads; 0 uses one per core, within the cgroup's CPU quota and "
                "OMP_NUM_THREADS (default: 0)",
                Range{0, 4096}}),
    MarkCommon({"overwrite", ADAGROW_FIELD(overwrite), kRun, "",
                "Replace the model in the model directory instead of resuming its training "
                "(default: false)"}),
});

constexpr auto kReadOptions = std::to_array<OptionDefinition>({
    {"read.separator", ADAGROW_FIELD(read.separator), kReading, "CHARACTER",
     "Field delimiter of CSV files: one character, or tab (default: detected)"},
    {"read.decimal_mark", ADAGROW_FIELD(read.decimal_mark), kReading, "MARK",
     "Decimal separator of numbers stored as text (default: detected)"},
    {"read.date_order", ADAGROW_FIELD(read.date_order), kReading, "ORDER",
     "Order of day and month in ambiguous dates such as 01/02/2024 (default: detected)"},
    {"read.header_row", ADAGROW_FIELD(read.header_row), kReading, "N",
     "One-based line number of the header row; 0 if the file has no header (default: detected)",
     Range{0, 10'000}},
    {"read.encoding", ADAGROW_FIELD(read.encoding), kReading, "NAME",
     "Character encoding of CSV and JSON files without a byte order mark, such as shift_jis or "
     "windows-1251 (default: UTF-8, with invalid cells read as Windows-1252)",
     Range{}, [](OptionValues& values) { ValidateEncodingName(GetSingleValue(values)); }},
});

constexpr auto kNetworkOptions = std::to_array<OptionDefinition>({
    {"network.depth", ADAGROW_FIELD(network.depth), kModel, "N",
     "Number of hidden layers; 0 is a linear model on the embeddings (default: chosen by the "
     "search)",
     Range{0, 32}},
    {"network.width", ADAGROW_FIELD(network.width), kModel, "N",
     "Number of units in each hidden layer (default: chosen by the search)", Range{1, 4096}},
    {"network.activation", ADAGROW_FIELD(network.activation), kModel, "NAME",
     "Activation function of the hidden layers (default: chosen by the search; relu in classic "
     "AdaNet)"},
    {"network.dropout", ADAGROW_FIELD(network.dropout), kModel, "X",
     "Dropout rate of the hidden units (default: chosen by the search; 0 in classic AdaNet)",
     Range{0, 0.95}},
    {"network.embedding", ADAGROW_FIELD(network.embedding), kModel, "NAME",
     "Embedding of numeric features (default: chosen by the search; none in classic AdaNet)"},
    {"network.optimizer", ADAGROW_FIELD(network.optimizer), kModel, "NAME",
     "Optimizer of the networks (default: adamw; adam in classic AdaNet)"},
    {"network.learning_rate", ADAGROW_FIELD(network.learning_rate), kModel, "X",
     "Peak learning rate of the networks (default: chosen by the search; in classic AdaNet 0.003 "
     "for adam and adamw, 0.01 for momentum, otherwise 0.05)",
     Range{1e-6, 1e30}},
    {"network.weight_decay", ADAGROW_FIELD(network.weight_decay), kModel, "X",
     "Decoupled weight decay for adamw, or the L2 penalty for other optimizers (default: chosen by "
     "the search for adamw; 0 for other optimizers and in classic AdaNet)",
     Range{0, 1e6}},
    {"network.schedule", ADAGROW_FIELD(network.schedule), kModel, "NAME",
     "Learning rate schedule after the warm-up (default: cosine; linear with --stream; constant in "
     "classic AdaNet)"},
    {"network.averaging", ADAGROW_FIELD(network.averaging), kModel, "X",
     "Per-step decay of the exponential moving average of the weights; 0 disables averaging "
     "(default: chosen by the search; 0 in classic AdaNet)",
     Range{0, 0.99999}},
    {"network.batch_size", ADAGROW_FIELD(network.batch_size), kModel, "N",
     "Number of rows per training step (default: chosen from the row count; 128 in classic AdaNet)",
     Range{1, 65'536}},
    {"network.epochs", ADAGROW_FIELD(network.epochs), kModel, "N",
     "Maximum number of passes over the data: per fold in k-fold training, per iteration with "
     "--stream, and in total in classic AdaNet (default: chosen from the row count; no limit in "
     "classic AdaNet)",
     Range{1, 1e6}},
});

}  // namespace

void AddGeneralOptions(std::vector<OptionSpec>& schema) {
  AddOptions(schema, "Columns", kColumnOptions);
  AddOptions(schema, "Search", kSearchOptions);
  AddOptions(schema, "Limits and resources", kLimitOptions);
  AddOptions(schema, "File parsing", kReadOptions);
  AddOptions(schema, "Neural networks", kNetworkOptions);
}

}  // namespace adagrow::option_table
