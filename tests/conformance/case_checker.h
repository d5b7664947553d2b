// Compares results with recorded values, and declares the groups of conformance cases.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/json.h"
#include "support/parse_enum.h"

namespace adagrow::conformance {

/// Parses a recorded number. Non-finite values are strings, such as "nan" and "-Infinity".
inline double ParseRecordedNumber(const Json& value) {
  return value.is_string() ? std::stod(value.get<std::string>()) : value.get<double>();
}

/// Parses a recorded enumerator name.
template <NamedEnum Enum>
Enum ParseRecordedEnum(const Json& name) {
  return ParseEnum<Enum>(name.get<std::string>());
}

/// Sets `value` to `object[key]`, or to `nullopt` if that is absent or null.
template <class T>
void ReadOptionalField(const Json& object, const char* key, std::optional<T>& value) {
  const Json field = object.value(key, Json());
  value = field.is_null() ? std::nullopt : std::optional<T>(field.get<T>());
}

/// Collects the differences between the results of one case and the recorded values.
class CaseChecker {
 public:
  /// Numbers match within `tolerance` * (1 + |expected|).
  explicit CaseChecker(double tolerance) : tolerance_(tolerance) {}

  [[nodiscard]] size_t check_count() const { return check_count_; }
  [[nodiscard]] const std::vector<std::string>& failures() const { return failures_; }

  void ExpectTrue(bool condition, const std::string& message) {
    ++check_count_;
    if (!condition) failures_.push_back(message);
  }
  void AddFailure(const std::string& message) { ExpectTrue(false, message); }

  void ExpectEqual(const std::string& description, const Json& actual, const Json& expected) {
    ExpectTrue(nlohmann::json(actual) == nlohmann::json(expected),  // Ignores the order of keys.
               fmt::format("{} is {}; expected {}", description, actual.dump(), expected.dump()));
  }

  /// Compares numbers, or arrays or objects of numbers with the same shape, within the tolerance.
  void ExpectNear(const std::string& description, const Json& actual, const Json& expected) {
    if (!expected.is_structured() && actual.is_number()) {
      const double actual_number = actual;
      const double expected_number = ParseRecordedNumber(expected);
      ExpectTrue(
          actual_number == expected_number ||
              (std::isnan(actual_number) && std::isnan(expected_number)) ||
              (std::isfinite(expected_number) && std::abs(actual_number - expected_number) <=
                                                     tolerance_ * (1 + std::abs(expected_number))),
          fmt::format("{} is {}; expected {}", description, actual_number, expected_number));
    } else if (!expected.is_structured() || actual.type() != expected.type() ||
               actual.size() != expected.size()) {
      ExpectEqual(description, actual, expected);
    } else {
      for (const auto& [key, element] : expected.items()) {
        ExpectNear(fmt::format("{}/{}", description, key),
                   expected.is_array() ? actual.at(std::stoul(key)) : actual.value(key, Json()),
                   element);
      }
    }
  }

 private:
  double tolerance_;
  size_t check_count_ = 0;
  std::vector<std::string> failures_;
};

/// The replay function of each group, by name. A case that runs no check counts as skipped.
using CaseGroups = std::map<std::string, std::function<void(const Json& test_case, CaseChecker&)>>;

CaseGroups GetAdanetGroups();
CaseGroups GetHeadGroups();
CaseGroups GetRuntimeGroups();

/// Returns the cases of the group "events": the expected.json of each subdirectory of `directory`.
Json LoadEventCases(const std::filesystem::path& directory);
void ReplayEvents(const Json& test_case, CaseChecker& checker);
void ReplayHashing(const Json& test_case, CaseChecker& checker);

}  // namespace adagrow::conformance
