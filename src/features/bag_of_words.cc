#include "features/bag_of_words.h"

#include <absl/container/flat_hash_map.h>
#include <unicode/brkiter.h>
#include <unicode/utext.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "support/checksum.h"
#include "support/text.h"

namespace adagrow {
namespace {

constexpr size_t kMinBagOfWordsWidth = 16;
constexpr size_t kMaxBagOfWordsWidth = 2048;
/// The limit on the feature values of all text columns together: 256 MiB of floats.
constexpr size_t kMaxBagOfWordsCells = size_t{64} << 20;

/// Tokenizes by Unicode word boundaries, with dictionaries for scripts that have no spaces.
class WordTokenizer {
 public:
  WordTokenizer() {
    UErrorCode status = U_ZERO_ERROR;
    break_iterator_.reset(icu::BreakIterator::createWordInstance(icu::Locale::getRoot(), status));
    if (U_FAILURE(status) != 0)
      throw std::runtime_error(std::string("ICU: ") + u_errorName(status));
  }

  /// Returns the distinct case-folded tokens of a cell. The views are valid until the next call.
  const std::vector<std::string_view>& Tokenize(const Column& column, size_t row) {
    folded_text_ = FoldCase(column.FormatCell(row));
    UErrorCode status = U_ZERO_ERROR;
    UText text = UTEXT_INITIALIZER;
    break_iterator_->setText(
        utext_openUTF8(&text, folded_text_.data(), std::ssize(folded_text_), &status), status);
    tokens_.clear();
    for (int32_t start = 0, end = break_iterator_->next(); end != icu::BreakIterator::DONE;
         start = std::exchange(end, break_iterator_->next())) {
      if (break_iterator_->getRuleStatus() >= UBRK_WORD_NONE_LIMIT) {
        tokens_.emplace_back(folded_text_.data() + start, static_cast<size_t>(end - start));
      }
    }
    utext_close(&text);
    std::ranges::sort(tokens_);
    tokens_.erase(std::ranges::unique(tokens_).begin(), tokens_.end());
    return tokens_;
  }

 private:
  std::unique_ptr<icu::BreakIterator> break_iterator_;
  std::string folded_text_;
  std::vector<std::string_view> tokens_;
};

uint64_t HashToken(std::string_view token) { return Checksum().Add(token).value(); }

struct TokenCounts {
  size_t cell_count = 0;
  std::unordered_map<std::string, size_t>
      document_frequencies;  ///< The number of cells with each token.
};

/// Counts tokens in up to `max_cell_count` evenly spaced non-empty cells.
TokenCounts CountTokens(const Column& column, size_t max_cell_count) {
  std::vector<size_t> rows;
  for (size_t row = 0; row < column.size(); ++row) {
    if (!column.is_text() || !column.GetText(row).empty()) rows.push_back(row);
  }
  WordTokenizer tokenizer;
  TokenCounts counts{.cell_count = std::min(max_cell_count, rows.size())};
  for (size_t i = 0; i < counts.cell_count; ++i) {
    for (const std::string_view token :
         tokenizer.Tokenize(column, rows[i * rows.size() / counts.cell_count])) {
      ++counts.document_frequencies[std::string(token)];
    }
  }
  return counts;
}

}  // namespace

bool IsFreeTextColumn(const Column& column) {
  const TokenCounts counts = CountTokens(column, 1000);
  size_t token_count = 0;
  size_t repeated_count = 0;
  for (const auto& [token, count] : counts.document_frequencies) {
    if (token.find_first_of("0123456789") == 0) continue;  // Part of a number or an identifier.
    token_count += count;
    if (count > 1 && count < counts.cell_count) repeated_count += count;
  }
  return token_count * 2 >= counts.cell_count * 5 && repeated_count * 5 > token_count;
}

void FitBagOfWords(const Column& column, size_t text_column_count, ColumnSpec& spec) {
  constexpr size_t kMinDocumentFrequency = 2;
  const size_t row_count = column.size();
  const size_t width =
      std::clamp(std::min(row_count * 2, kMaxBagOfWordsCells / (row_count * text_column_count)),
                 kMinBagOfWordsWidth, kMaxBagOfWordsWidth);
  const TokenCounts counts = CountTokens(column, 50'000);
  std::vector<std::pair<size_t, std::string_view>> frequent_tokens;
  for (const auto& [token, count] : counts.document_frequencies) {
    if (count >= kMinDocumentFrequency) frequent_tokens.emplace_back(count, token);
  }
  std::ranges::sort(frequent_tokens, std::greater{});
  frequent_tokens.resize(std::min(frequent_tokens.size(), width / 2));
  spec.token_hashes.clear();
  for (const auto& [count, token] : frequent_tokens)
    spec.token_hashes.push_back(HashToken(token) >> (64 - spec.token_hash_bits));
  spec.bucket_count =
      std::clamp<size_t>(counts.document_frequencies.size() - frequent_tokens.size(), 1, width / 2);
}

std::vector<double> ComputeLogLengths(const Column& column) {
  std::vector<double> lengths(column.size());
  for (size_t row = 0; row < lengths.size(); ++row) {
    // Case-fold, so that the length is independent of the Unicode composition of letters and
    // spaces.
    const std::string cell = column.FormatCell(row);
    const bool is_ascii = std::ranges::none_of(cell, [](unsigned char c) { return c > 0x7f; });
    lengths[row] = std::log1p(is_ascii ? cell.size() : FoldCase(cell).size());
  }
  return lengths;
}

void WriteBagOfWords(const Column& column, const ColumnSpec& spec, MatrixView out) {
  absl::flat_hash_map<uint64_t, size_t> token_indices;
  for (size_t i = 0; i < spec.token_hashes.size(); ++i) token_indices[spec.token_hashes[i]] = i;
  WordTokenizer tokenizer;
  for (size_t row = 0; row < out.rows; ++row) {
    const std::vector<std::string_view>& tokens = tokenizer.Tokenize(column, row);
    // Normalize each cell to the same small L2 norm, so that networks fit the other columns first.
    const float value = 0.25F / std::sqrt(static_cast<float>(std::max<size_t>(tokens.size(), 4)));
    for (const std::string_view token : tokens) {
      const uint64_t hash = HashToken(token);
      const auto found = token_indices.find(hash >> (64 - spec.token_hash_bits));
      out(row, found != token_indices.end()
                   ? found->second
                   : spec.token_hashes.size() + (hash % spec.bucket_count)) = value;
    }
  }
}

}  // namespace adagrow
