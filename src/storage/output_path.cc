#include "storage/output_path.h"

#include <algorithm>

#include "adagrow/model.h"
#include "readers/dataset_files.h"
#include "storage/load_model.h"
#include "support/file_system.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {

namespace fs = std::filesystem;

void ValidateOutputPath(std::string_view flag, const fs::path& output, const fs::path& model_dir) {
  if (output.empty()) ThrowInputError("{} is empty; expected a file path", flag);
  ValidatePath(output, flag);
  ValidatePath(model_dir, "the model");
  const std::string name = fmt::format("{} {}", flag, MakePrintable(output.string()));
  const fs::path canonical_model_dir = GetCanonicalPath(model_dir);
  if (IsDirectory(output) || GetCanonicalPath(output) == canonical_model_dir ||
      (IsUri(output) && !output.has_filename()))
    ThrowInputError("{} is a directory; expected a file path", name);
  const fs::path parent_directory = fs::absolute(output).parent_path();
  if (!IsUri(output) && !IsDirectory(parent_directory) &&
      GetCanonicalPath(parent_directory) != canonical_model_dir) {
    ThrowInputError("{} is in the directory {}, which does not exist", name,
                    MakePrintable(parent_directory.string()));
  }
  if (IsModelFile(model_dir, output)) {
    ThrowInputError("{} would overwrite a file of the model; set another path", name);
  }
}

void ValidatePredictionOutputPath(std::string_view flag, const fs::path& output,
                                  std::span<const fs::path> input_paths,
                                  const fs::path& model_dir) {
  ValidateOutputPath(flag, output, model_dir);
  const std::string name = fmt::format("{} {}", flag, MakePrintable(output.string()));
  if (!input_paths.empty() && PathExists(output)) {
    for (const DatasetFile& file : ListDatasetFiles({input_paths.begin(), input_paths.end()})) {
      if (IsSamePath(file.path, output))
        ThrowInputError("{} would overwrite an input file; set another path", name);
    }
  }
  const auto other_extensions = {".gz", ".zst", ".bz2", ".xlsx"};
  if (std::ranges::contains(other_extensions, output.extension().native())) {
    ThrowInputError(
        "{} has the extension {}, but the output is uncompressed CSV or Parquet; use .csv or "
        ".parquet",
        name, output.extension().string());
  }
}

}  // namespace adagrow
