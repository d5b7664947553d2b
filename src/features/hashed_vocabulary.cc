#include "features/hashed_vocabulary.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <numeric>
#include <set>

#include "features/letter_case.h"
#include "features/vocabulary.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/number_parser.h"

namespace adagrow {
namespace {

constexpr size_t kMaxKnownKeys = size_t{1} << 18;
constexpr size_t kMinHashBuckets = 64;
/// Each value that occurs once in a sample indicates many more that the sample lacks.
constexpr size_t kBucketsPerSingleton = 16;

uint64_t HashTextCell(std::string_view cell) {
  if (cell.empty()) return 0;
  if (cell.ends_with(".0")) cell.remove_suffix(2);
  if (cell == "True" || cell == "TRUE") cell = "true";
  if (cell == "False" || cell == "FALSE") cell = "false";
  return XXH3_64bits(cell.data(), cell.size());
}

uint64_t HashNumericCell(const Column& column, size_t row) {
  const double number = column.numbers()[row];
  if (!(std::abs(number) < 0x1p63) || number != std::floor(number))
    return HashTextCell(column.FormatCell(row));
  std::array<char, 24> text{};
  return HashTextCell(
      {text.data(), std::to_chars(text.begin(), text.end(), static_cast<int64_t>(number)).ptr});
}

/// Returns the hash of the normal form of a cell whose own hash is `key`. Most cells of a stream
/// are identifiers, for which this is one scan.
uint64_t HashNormalForm(const Column& column, size_t row, uint64_t key) {
  if (column.type() == ColumnType::kNumber) return key;
  std::string formatted_cell;
  const std::string_view cell =
      column.is_text() ? column.GetText(row) : formatted_cell = column.FormatCell(row);
  if (IsMissingToken(cell)) return 0;
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto digit_count = static_cast<size_t>(std::ranges::count_if(cell, is_digit));
  if (digit_count == 0) return HasRegularCase(cell) ? HashTextCell(FoldCase(cell)) : key;
  if (digit_count == cell.size()) {
    const size_t zero_count = std::min(cell.find_first_not_of('0'), cell.size() - 1);
    return zero_count > 0 ? HashTextCell(cell.substr(zero_count)) : key;
  }
  if (const auto time = FormatCanonicalTime(cell)) return HashTextCell(*time);
  if (cell.find_first_not_of("0123456789.,+-") != std::string::npos) return key;
  const std::optional<double> number = ParseNumber(cell, DecimalMark::kPoint);
  return number && std::abs(*number) < 1e15 ? HashTextCell(fmt::format("{}", *number + 0.0)) : key;
}

}  // namespace

std::vector<uint64_t> HashCells(const Column& column) {
  std::vector<uint64_t> keys(column.size());
  if (column.type() == ColumnType::kNumber) {
    for (size_t row = 0; row < keys.size(); ++row) keys[row] = HashNumericCell(column, row);
  } else if (column.type() == ColumnType::kText) {
    for (size_t row = 0; row < keys.size(); ++row) keys[row] = HashTextCell(column.GetText(row));
  } else if (column.is_dictionary_encoded()) {
    const std::vector<uint64_t> value_keys = HashCells(column.GetDictionary());
    for (size_t row = 0; row < keys.size(); ++row) keys[row] = value_keys[column.codes()[row]];
  } else {
    keys = HashCells(column.ToText());
  }
  return keys;
}

HashedVocabulary::HashedVocabulary(std::vector<uint64_t> known_keys, size_t bucket_count,
                                   std::optional<Aliases> aliases)
    : known_keys_(std::move(known_keys)),
      bucket_count_(bucket_count),
      aliases_(std::move(aliases)),
      hash_table_(std::bit_ceil((4 * known_keys_.size()) + 1)) {
  if (bucket_count_ > INT32_MAX || cardinality() > INT32_MAX) {
    ThrowInputError(
        "a categorical column has {} known values and {} hash buckets; expected fewer than 2^31 "
        "codes in total",
        known_keys_.size(), bucket_count_);
  }
  for (uint32_t code = 1; const uint64_t key : known_keys_) hash_table_[FindSlot(key)] = code++;
  for (const Alias& alias : aliases_.value_or(Aliases{})) {
    if (alias.known_index >= known_keys_.size()) {
      ThrowInputError("an alias has the index {}; expected less than {}, the known value count",
                      alias.known_index, known_keys_.size());
    }
    alias_codes_.emplace(alias.key, alias.known_index + 1);
  }
}

size_t HashedVocabulary::FindSlot(uint64_t key) const {
  const size_t mask = hash_table_.size() - 1;
  size_t slot = key & mask;
  while (hash_table_[slot] != 0 && known_keys_[hash_table_[slot] - 1] != key)
    slot = (slot + 1) & mask;
  return slot;
}

size_t HashedVocabulary::GetCode(uint64_t key, uint64_t normal_key) const {
  size_t code = hash_table_[FindSlot(key)];
  if (code == 0 && normal_key != key) code = hash_table_[FindSlot(normal_key)];
  if (code == 0 && !alias_codes_.empty()) {
    if (const auto alias = alias_codes_.find(normal_key); alias != alias_codes_.end())
      code = alias->second;
  }
  return code > 0 || bucket_count_ == 0
             ? code
             : 1 + known_keys_.size() + (((normal_key >> 32) * bucket_count_) >> 32);
}

HashedVocabulary HashedVocabulary::ExtendVocabulary(const Column& sample,
                                                    const BucketLimits& bucket_limits) const {
  std::vector<std::pair<uint64_t, size_t>> keys;  // With their rows.
  for (const uint64_t key : HashCells(sample)) keys.emplace_back(key, keys.size());
  std::ranges::sort(keys);
  std::vector<std::tuple<ptrdiff_t, uint64_t, size_t>> repeated_keys;
  size_t singleton_count = 0;
  for (auto run = keys.begin(), end = run; run != keys.end(); run = end) {
    end = std::find_if(run, keys.end(), [&](auto& key) { return key.first != run->first; });
    if (hash_table_[FindSlot(run->first)] != 0) continue;
    if (end - run == 1) ++singleton_count;
    if (end - run > 1) repeated_keys.emplace_back(end - run, run->first, run->second);
  }
  // Sort by descending count, so that frequent values share cache lines and pages.
  std::ranges::sort(repeated_keys, std::greater{});
  std::vector<uint64_t> known_keys = known_keys_;
  std::optional<Aliases> aliases = aliases_;
  std::set<uint64_t>
      boolean_keys;  // The spellings of yes, for example, share the first one's code.
  for (const auto& [count, key, row] : repeated_keys) {
    if (known_keys.size() >= kMaxKnownKeys) break;
    if (aliases) {
      const uint64_t normal_key = HashNormalForm(sample, row, key);
      const std::string cell = sample.FormatCell(row);
      if (cell.size() > 1 && ParseBoolean(cell) && !boolean_keys.insert(normal_key).second)
        continue;
      if (normal_key != key) aliases->push_back({normal_key, known_keys.size()});
    }
    known_keys.push_back(key);
  }
  const size_t default_bucket_count =
      std::min(std::max(kMinHashBuckets, kBucketsPerSingleton * singleton_count),
               bucket_limits.max_bucket_count);
  return {
      std::move(known_keys),
      bucket_count_ > 0 ? bucket_count_ : bucket_limits.bucket_count.value_or(default_bucket_count),
      std::move(aliases)};
}

std::vector<size_t> HashedVocabulary::MapToPreviousCodes(const HashedVocabulary& previous) const {
  std::vector<size_t> previous_codes(cardinality());
  for (size_t code = 1; const uint64_t key : known_keys_)
    previous_codes[code++] = previous.GetCode(key, key);
  for (const auto& [normal_key, index] : aliases_.value_or(Aliases{}))
    previous_codes[1 + index] = previous.GetCode(known_keys_[index], normal_key);
  const auto bucket_codes = std::span(previous_codes).last(previous.bucket_count_);
  std::ranges::iota(bucket_codes, 1 + previous.known_keys_.size());
  return previous_codes;
}

void HashedVocabulary::Encode(const Column& column, Array2DView<int32_t> out) const {
  // Separate passes keep each loop's loads independent, and warm the cache for the next loop.
  const std::vector<uint64_t> keys = HashCells(column);
  for (size_t row = 0; row < keys.size(); ++row)
    out(row, 0) = static_cast<int32_t>(hash_table_[keys[row] & (hash_table_.size() - 1)]);
  for (size_t row = 0; row < keys.size(); ++row) {
    const auto probed_code = static_cast<size_t>(out(row, 0));
    if (probed_code > 0 && known_keys_[probed_code - 1] == keys[row]) continue;
    const uint64_t normal_key = aliases_ ? HashNormalForm(column, row, keys[row]) : keys[row];
    out(row, 0) = static_cast<int32_t>(GetCode(keys[row], normal_key));
  }
}

}  // namespace adagrow
