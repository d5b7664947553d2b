// Serializes predictions as the JSON body of a TensorFlow Serving response.
#pragma once

#include "adagrow/head.h"
#include "server/request_parser.h"

namespace adagrow {

/// The name of the predicted-class output. It has a scalar per row; all other outputs have a list.
inline constexpr const char* kPredictedClassOutput = "prediction";

/// Returns `text` as a JSON string literal. Invalid UTF-8 is replaced by U+FFFD.
[[nodiscard]] std::string FormatJsonString(std::string_view text);

/// Returns the response body for a request in `format`. For RequestFormat::kExamples, `output` must
/// be a classification or a regression.
[[nodiscard]] std::string SerializeResponse(RequestFormat format, const ExportOutput& output);

}  // namespace adagrow
