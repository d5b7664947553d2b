// Runs prediction requests against one loaded model version.
#pragma once

#include "adagrow/model.h"
#include "server/request_parser.h"

namespace adagrow {

/// One loaded version of a model. Thread-safe.
class ServedModel {
 public:
  /// Runs a test prediction, so that a model that cannot predict throws an InputError here and is
  /// never served.
  ServedModel(Model model, int64_t version, const PredictOptions& options);

  [[nodiscard]] int64_t version() const { return version_; }
  /// Returns the JSON body of the metadata endpoint, which describes the signatures.
  [[nodiscard]] std::string FormatMetadata(const std::string& name) const;

  struct Response {
    std::string body;
    size_t row_count = 0;
  };
  /// `method` identifies the endpoint, such as kPredict for :predict. Throws an InputError for a
  /// bad request.
  [[nodiscard]] Response HandleRequest(ExportKind method, std::string_view body) const;

 private:
  [[nodiscard]] std::string ResolveSignature(ExportKind method, const std::string& requested) const;
  [[nodiscard]] ExportOutput RunSignature(const Table& table, const std::string& signature) const;

  Model model_;
  int64_t version_;
  PredictOptions options_;
  Head head_;
  std::vector<RequestColumn> columns_;  ///< The model's input columns.
  ExportOutputs sample_outputs_;        ///< Each signature's outputs for one row of missing values.
  ExportOutputs head_sample_outputs_;   ///< The signatures that the head alone produces.
  size_t values_per_row_ = 0;           ///< The number of features and logits per row.
};

}  // namespace adagrow
