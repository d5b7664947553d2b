// Options for streaming training, and the keys of `[[feature]]`.
#include "options/option_schema.h"
#include "options/option_sections.h"
#include "options/option_table.h"

namespace adagrow::option_table {
namespace {

constexpr Range kBucketCountRange{1, 1e9};
constexpr Range kFloatRange{-1e38, 1e38};

constexpr auto kStreamOptions = std::to_array<OptionDefinition>({
    MarkCommon({"stream", ADAGROW_FIELD(stream), kRun, "",
                "Train neural networks out of core, in constant memory, on files of any size "
                "(default: false)"}),
    {"continue", ADAGROW_FIELD(continues), kRun, "",
     "With --stream, train the model in the model directory incrementally on new files (default: "
     "false)"},
    {"streaming.builders", ADAGROW_FIELD(streaming.builders), kModel, "A,B",
     "Click-through rate architectures that the streaming search may train (default: set by the "
     "preset)"},
    {"streaming.hidden_units", ADAGROW_FIELD(streaming.hidden_units), kModel, "N,M",
     "Widths of the hidden layers of the streaming networks (default: 256,128,64; 128,64 for a "
     "small input)",
     Range{1, 4096}},
    {"streaming.embedding_width", ADAGROW_FIELD(streaming.embedding_width), kModel, "N",
     "Embedding dimension of each categorical feature (default: 16)", Range{1, 1024}},
    {"streaming.hash_buckets", ADAGROW_FIELD(streaming.hash_buckets), kModel, "N",
     "Number of hash buckets for the rare values of each categorical feature (default: chosen from "
     "a sample of the data)",
     Range{0, 1e9}},
    {"streaming.table_optimizer", ADAGROW_FIELD(streaming.table_optimizer), kModel, "NAME",
     "Optimizer of the embedding tables (default: the value of --optimizer if set, otherwise "
     "adagrad)"},
    {"streaming.table_learning_rate", ADAGROW_FIELD(streaming.table_learning_rate), kModel, "X",
     "Learning rate of the embedding tables (default: depends on the optimizer; 0.08 for adagrad)",
     Range{1e-6, 1e30}},
    {"streaming.shuffle_buffer", ADAGROW_FIELD(streaming.shuffle_buffer), kModel, "N",
     "Size of the shuffle buffer in rows (default: 262144, or fewer to fit 48 MB)", Range{1, 1e9}},
    {"streaming.user", ADAGROW_FIELD(streaming.user), kRun, "COLUMN",
     "User id column for the metric gauc, the mean per-user AUC (default: none)"},
});

constexpr auto kFeatureSectionOptions = std::to_array<OptionDefinition>({
    {"feature.name", ADAGROW_FIELD(feature[entry].name), kModel, "",
     "Name of the feature (default: its key, or for a cross its keys joined by _X_)"},
    {"feature.kind", ADAGROW_FIELD(feature[entry].kind), kModel, "", "Type of the feature column"},
    {"feature.key", ADAGROW_FIELD(feature[entry].key), kModel, "", "Input column of the feature"},
    {"feature.keys", ADAGROW_FIELD(feature[entry].keys), kModel, "",
     "Input columns and features of a crossed feature"},
    {"feature.separator", ADAGROW_FIELD(feature[entry].separator), kModel, "",
     "Delimiter between the values of a multi-valued text cell (default: none)"},
    {"feature.dtype", ADAGROW_FIELD(feature[entry].dtype), kModel, "",
     "Data type of the input values (default: inferred)"},
    {"feature.default_value", ADAGROW_FIELD(feature[entry].default_value), kModel, "",
     "Replacement for a missing number, or the id of an out-of-vocabulary or out-of-range value "
     "(default: none)",
     kFloatRange},
    {"feature.shape", ADAGROW_FIELD(feature[entry].shape), kModel, "",
     "Number of values per cell of a numeric or bucketized feature (default: 1)", Range{1, 50'000}},
    {"feature.normalizer", ADAGROW_FIELD(feature[entry].normalizer), kModel, "",
     "Scaling of a numeric feature (default: robust)"},
    {"feature.boundaries", ADAGROW_FIELD(feature[entry].boundaries), kModel, "",
     "Ascending bucket boundaries of a bucketized feature", kFloatRange},
    {"feature.vocabulary_list", ADAGROW_FIELD(feature[entry].vocabulary_list), kModel, "",
     "Known values of a vocabulary feature, in id order"},
    {"feature.vocabulary_file", ADAGROW_FIELD(feature[entry].vocabulary_file), kRun, "",
     "File with one vocabulary value per line, as an alternative to vocabulary_list"},
    {"feature.num_oov_buckets", ADAGROW_FIELD(feature[entry].num_oov_buckets), kModel, "",
     "Number of hash buckets for out-of-vocabulary values (default: 0)", Range{0, 1e9}},
    {"feature.hash_bucket_size", ADAGROW_FIELD(feature[entry].hash_bucket_size), kModel, "",
     "Number of hash buckets of a hashed or crossed feature", kBucketCountRange},
    {"feature.hash_key", ADAGROW_FIELD(feature[entry].hash_key), kModel, "",
     "Hash seed of a crossed feature (default: TensorFlow's 0xDECAFCAFFE)"},
    {"feature.num_buckets", ADAGROW_FIELD(feature[entry].num_buckets), kModel, "",
     "Number of ids of an identity feature, whose values range from 0 to num_buckets - 1",
     kBucketCountRange},
    {"feature.weight_key", ADAGROW_FIELD(feature[entry].weight_key), kModel, "",
     "Column with one weight per value of the feature (default: each value has weight 1)"},
    {"feature.input", ADAGROW_FIELD(feature[entry].input), kModel, "",
     "Encoding of the feature's ids as network input; with none, the feature is used only in "
     "crosses (default: embedding)"},
    {"feature.dimension", ADAGROW_FIELD(feature[entry].dimension), kModel, "",
     "Embedding dimension (default: the network's dimension for categorical features)",
     Range{1, 4096}},
    {"feature.combiner", ADAGROW_FIELD(feature[entry].combiner), kModel, "",
     "Reduction of the embeddings of a multi-valued cell to one vector (default: mean)"},
    {"feature.max_norm", ADAGROW_FIELD(feature[entry].max_norm), kModel, "",
     "L2 norm to which an embedding vector is clipped on lookup (default: no clipping)",
     Range{1e-6, 1e6}},
});

}  // namespace

void AddStreamOptions(std::vector<OptionSpec>& schema) {
  AddOptions(schema, "Streaming", kStreamOptions);
  AddOptions(schema, "Feature columns", kFeatureSectionOptions,
             &kRepeatedSection<&TrainOptions::feature>);
}

}  // namespace adagrow::option_table
