// The input and output types of heads: labels, weights, predictions and metrics.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>

#include "adagrow/matrix.h"

namespace adagrow {

/// A two-dimensional array with one row for each example.
using Tensor = std::variant<Array2D<double>, Array2D<int64_t>, Array2D<std::string>>;
using NamedTensors = std::map<std::string, Tensor>;

using Metrics = std::map<std::string, double>;

}  // namespace adagrow
