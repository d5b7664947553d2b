#include "storage/json_archive.h"

#include <algorithm>
#include <cmath>

#include "support/json.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {

Json ParseStoredJson(std::string_view text) {
  constexpr int kMaxDepth = 64;
  int depth = 0;
  bool is_in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      is_in_string = !is_in_string;
    } else if (!is_in_string && (text[i] == '[' || text[i] == '{')) {
      if (++depth > kMaxDepth)
        ThrowInputError("JSON is nested more than {} levels deep at byte {}", kMaxDepth, i);
    } else if (!is_in_string && (text[i] == ']' || text[i] == '}')) {
      depth = std::max(depth - 1, 0);
    }
  }
  return ParseJson(text);
}

JsonArchive JsonArchive::GetChild(std::string_view key) const {
  if (is_reading() && !HasKey(key))
    ThrowInputError("{} lacks the key {}", FormatPath(), Quote(key));
  JsonArchive child = is_reading() ? ForReading(input_->at(key)) : ForWriting((*output_)[key]);
  child.allows_nan_ = allows_nan_;
  child.parent_ = this;
  child.key_ = key;
  return child;
}

JsonArchive JsonArchive::GetElement(size_t index) const {
  JsonArchive element = is_reading() ? ForReading((*input_)[index]) : ForWriting((*output_)[index]);
  element.allows_nan_ = allows_nan_;
  element.parent_ = this;
  element.index_ = index;
  return element;
}

void JsonArchive::Value(bool& value) const {
  if (!is_reading()) {
    *output_ = value;
    return;
  }
  if (!input_->is_boolean()) ThrowInvalidValue("true or false");
  input_->get_to(value);
}

void JsonArchive::Value(double& value) const {
  if (!is_reading()) {
    *output_ = value;
    return;
  }
  if (!input_->is_number() && !(allows_nan_ && IsNull())) ThrowInvalidValue("a number");
  value = IsNull() ? NAN : input_->get<double>();
}

void JsonArchive::Value(float& value) const {
  if (!is_reading()) {
    Write<double>(value);
    return;
  }
  value = static_cast<float>(Read<double>());
}

void JsonArchive::Value(uint64_t& value) const {
  if (!is_reading()) {
    *output_ = value;
    return;
  }
  value = input_->is_number_unsigned() ? input_->get<uint64_t>()
                                       : static_cast<uint64_t>(ReadInteger(0, INT64_MAX));
}

void JsonArchive::Value(std::string& value) const {
  if (!is_reading()) {
    *output_ = value;
    return;
  }
  if (!input_->is_string()) ThrowInvalidValue("a string");
  input_->get_to(value);
}

void JsonArchive::Value(Scalar& value) const {
  if (!is_reading()) {
    const auto* number = std::get_if<double>(&value);
    if (number != nullptr && !std::isfinite(*number)) {
      GetChild("number").Write(fmt::format("{}", *number));
      return;
    }
    std::visit([this](const auto& alternative) { Write(alternative); }, value);
    return;
  }
  if (input_->is_boolean()) {
    value = Read<bool>();
  } else if (input_->is_number_integer()) {
    value = Read<int64_t>();
  } else if (input_->is_string()) {
    value = Read<std::string>();
  } else if (input_->is_object()) {
    value = std::strtod(GetChild("number").Read<std::string>().c_str(), nullptr);
  } else {
    value = Read<double>();
  }
}

void JsonArchive::ThrowInvalidValue(std::string_view expected) const {
  ThrowInputError("{} is {}; expected {}", FormatPath(), Quote(FormatCompactJson(*input_)),
                  expected);
}

bool JsonArchive::HasKey(std::string_view key) const { return input_->contains(key); }

bool JsonArchive::IsNull() const { return input_->is_null(); }

int64_t JsonArchive::ReadInteger(int64_t min, int64_t max) const {
  const bool is_in_range = input_->is_number_unsigned()
                               ? std::cmp_less_equal(input_->get<uint64_t>(), max)
                               : input_->is_number_integer() && input_->get<int64_t>() >= min &&
                                     input_->get<int64_t>() <= max;
  if (!is_in_range) ThrowInvalidValue(fmt::format("an integer from {} to {}", min, max));
  return input_->get<int64_t>();
}

void JsonArchive::WriteInteger(int64_t value) const { *output_ = value; }

size_t JsonArchive::BeginArray(size_t written_size) const {
  if (!is_reading()) *output_ = Json::array_t(written_size);
  if (!input_->is_array()) ThrowInvalidValue("an array");
  return input_->size();
}

std::vector<std::string> JsonArchive::BeginObject() const {
  if (!is_reading()) *output_ = Json::object_t();
  if (!input_->is_object()) ThrowInvalidValue("an object");
  std::vector<std::string> keys;
  for (const auto& item : input_->items()) keys.push_back(item.key());
  return keys;
}

std::string JsonArchive::FormatPath() const {
  if (parent_ == nullptr) return "$";
  return parent_->FormatPath() +
         (index_ ? fmt::format("[{}]", *index_) : "." + MakePrintable(key_));
}

std::string WriteJsonText(const std::function<void(const JsonArchive&)>& write, JsonLayout layout) {
  Json json;
  write(JsonArchive::ForWriting(json));
  return layout == JsonLayout::kCompact ? FormatCompactJson(json) : FormatIndentedJson(json);
}

}  // namespace adagrow
