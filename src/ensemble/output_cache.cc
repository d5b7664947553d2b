#include "ensemble/output_cache.h"

#include <bit>
#include <utility>

#include "support/alignment.h"
#include "support/parallel.h"

namespace adagrow {

std::vector<ConstMatrixView> OutputCache::GetOrCompute(std::span<const MemberOutput> outputs) {
  std::erase_if(entries_, [](const auto& entry) { return entry.second.member.expired(); });
  std::vector<MemberOutput> missing;
  for (const MemberOutput& output : outputs) {
    if (!entries_.contains(output.key()) &&
        !std::ranges::contains(missing, output.key(), &MemberOutput::key)) {
      missing.push_back(output);
    }
  }
  if (!missing.empty()) ComputeOutputs(missing);
  std::vector<ConstMatrixView> views;
  for (const MemberOutput& output : outputs) views.emplace_back(entries_.at(output.key()).values);
  return views;
}

std::vector<ConstMatrixView> OutputCache::GetOrComputePacked(
    std::span<const MemberOutput> outputs) {
  constexpr size_t kMaxPackedWidth = 2 * kCacheLineFloats;
  constexpr size_t kMaxOutputsPerBlock = 8;
  std::vector<ConstMatrixView> views = GetOrCompute(outputs);
  // With few outputs, the speedup would not justify the memory of the copies.
  if (outputs.size() <= kMaxOutputsPerBlock) return views;
  std::vector<Entry*> unpacked;
  size_t width = 0;
  for (const MemberOutput& output : outputs) {
    Entry& entry = entries_.at(output.key());
    const bool is_mixture = output.member->builder_name.empty();  // Mixtures are short-lived.
    if (entry.packed_block || is_mixture || output.width() > kCacheLineFloats) continue;
    unpacked.push_back(&entry);
    width += output.width();
    if (unpacked.size() == kMaxOutputsPerBlock || width + output.width() > kMaxPackedWidth)
      PackOutputs(std::exchange(unpacked, {}), std::exchange(width, 0));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Entry& entry = entries_.at(outputs[i].key());
    if (entry.packed_block)
      views[i] = entry.packed_block->AsView().SliceColumns(entry.first_column, views[i].columns);
  }
  return views;
}

void OutputCache::PackOutputs(std::span<Entry* const> entries, size_t width) const {
  const auto packed_block = std::make_shared<Matrix>(features_.row_count(), std::bit_ceil(width));
  for (size_t column_offset = 0; Entry* const entry : entries) {
    CopyRows(entry->values,
             packed_block->AsView().SliceColumns(column_offset, entry->values.columns()));
    entry->packed_block = packed_block;
    entry->first_column = column_offset;
    column_offset += entry->values.columns();
  }
}

void OutputCache::ComputeOutputs(std::span<const MemberOutput> outputs) {
  // The block size is independent of the thread count, so that rounding is too.
  constexpr size_t kBlockRows = 2048;
  const size_t total_row_count = features_.row_count();
  std::vector<Matrix> results;
  for (const MemberOutput& output : outputs) results.emplace_back(total_row_count, output.width());
  ParallelFor(RoundUp(total_row_count, kBlockRows) / kBlockRows, thread_count_, [&](size_t block) {
    const size_t first_row = block * kBlockRows;
    const size_t row_count = std::min(kBlockRows, total_row_count - first_row);
    FrozenGraph graph(outputs, row_count, [&](const MemberOutput& output) {
      const auto entry = entries_.find(output.key());
      if (entry == entries_.end()) return ConstMatrixView{};
      return std::as_const(entry->second.values).AsView().SliceRows(first_row, row_count);
    });
    graph.Run(features_.SliceRows(first_row, row_count));
    for (size_t i = 0; i < outputs.size(); ++i) {
      CopyRows(graph.GetResult(i), results[i].AsView().SliceRows(first_row, row_count));
    }
  });
  for (size_t i = 0; i < outputs.size(); ++i) {
    entries_[outputs[i].key()] = {outputs[i].member, std::move(results[i])};
  }
}

}  // namespace adagrow
