// Dynamically typed scalar values, and maps of them by name.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>

namespace adagrow {

using Scalar = std::variant<bool, int64_t, double, std::string>;
/// Named scalars, such as a layer's settings or a builder's hyperparameters.
using Scalars = std::map<std::string, Scalar>;

/// Typed lookups. Each throws InputError if `name` is missing or its value has another type.
/// NumberAt also accepts an integer or a Boolean (as 0 or 1); CountAt requires an integer >= 0.
[[nodiscard]] double NumberAt(const Scalars& scalars, const std::string& name);
[[nodiscard]] size_t CountAt(const Scalars& scalars, const std::string& name);
[[nodiscard]] const std::string& TextAt(const Scalars& scalars, const std::string& name);

[[nodiscard]] inline Scalar ToIntegerScalar(size_t count) { return static_cast<int64_t>(count); }

}  // namespace adagrow
