#include "server/response_writer.h"

#include <fmt/compile.h>

#include <cmath>

#include "storage/json_archive.h"

namespace adagrow {
namespace {

void AppendJson(double value, std::string& out) {
  if (std::isnan(value)) {
    out += "NaN";
  } else if (std::isinf(value)) {
    out += value > 0 ? "Infinity" : "-Infinity";
  } else if (const auto as_float = static_cast<float>(value);
             std::abs(value) <= 1 && as_float == value) {
    // Probabilities are computed in single precision, so more digits would be noise.
    fmt::format_to(std::back_inserter(out), FMT_COMPILE("{:#}"), as_float);
  } else {
    fmt::format_to(std::back_inserter(out), FMT_COMPILE("{:#}"), value);
  }
  if (out.back() == '.') out += '0';
}
void AppendJson(int64_t value, std::string& out) { out += std::to_string(value); }
void AppendJson(std::string_view text, std::string& out) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(text, is_plain)) {
    (out += '"').append(text) += '"';
  } else {
    out += FormatAsJson(std::string(text), JsonLayout::kCompact);
  }
}

template <class AppendItem>
void AppendList(size_t count, std::string& out, const AppendItem& append) {
  out += '[';
  for (size_t i = 0; i < count; ++i) {
    if (i > 0) out += ',';
    append(i);
  }
  out += ']';
}

size_t GetTensorRowCount(const Tensor& tensor) {
  return std::visit([](const auto& array) { return array.rows(); }, tensor);
}

void AppendTensorRow(const std::string& name, const Tensor& tensor, size_t row, std::string& out) {
  std::visit(
      [&](const auto& array) {
        if (name == kPredictedClassOutput) return AppendJson(array(row, 0), out);
        AppendList(array.columns(), out, [&](size_t c) { AppendJson(array(row, c), out); });
      },
      tensor);
}

/// Appends `outputs` as a JSON object, or as a bare value if there is only one output.
template <class AppendValue>
void AppendNamedOutputs(const NamedTensors& outputs, std::string& out, const AppendValue& append) {
  if (outputs.size() == 1) return append(outputs.begin()->first, outputs.begin()->second);
  for (char separator = '{'; const auto& [name, tensor] : outputs) {
    AppendJson(name, out += std::exchange(separator, ','));
    out += ':';
    append(name, tensor);
  }
  out += '}';
}

void AppendResults(const ExportOutput& output, std::string& out) {
  if (output.kind == ExportKind::kRegression) {
    const auto& values = std::get<Array2D<double>>(output.outputs.at("value"));
    AppendList(values.rows(), out, [&](size_t row) { AppendJson(values(row, 0), out); });
    return;
  }
  const auto& classes = std::get<Array2D<std::string>>(output.outputs.at("classes"));
  const auto& scores = std::get<Array2D<double>>(output.outputs.at("scores"));
  AppendList(scores.rows(), out, [&](size_t row) {
    AppendList(scores.columns(), out, [&](size_t c) {
      AppendJson(classes(row, c), out += '[');
      AppendJson(scores(row, c), out += ',');
      out += ']';
    });
  });
}

}  // namespace

std::string FormatJsonString(std::string_view text) {
  std::string out;
  AppendJson(text, out);
  return out;
}

std::string SerializeResponse(RequestFormat format, const ExportOutput& output) {
  const size_t row_count = GetTensorRowCount(output.outputs.begin()->second);
  std::string out;
  if (format == RequestFormat::kExamples) {
    AppendResults(output, out = R"({"results":)");
  } else if (format == RequestFormat::kInstances) {
    AppendList(row_count, out = R"({"predictions":)", [&](size_t row) {
      AppendNamedOutputs(output.outputs, out, [&](const std::string& name, const Tensor& tensor) {
        AppendTensorRow(name, tensor, row, out);
      });
    });
  } else {
    AppendNamedOutputs(
        output.outputs, out = R"({"outputs":)", [&](auto& name, const Tensor& tensor) {
          AppendList(row_count, out, [&](size_t row) { AppendTensorRow(name, tensor, row, out); });
        });
  }
  return out += "}\n";
}

}  // namespace adagrow
