// Runs frozen members in dependency order to compute their outputs.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>

#include "adagrow/member.h"
#include "nn/network_runner.h"

namespace adagrow {

/// Identifies one value in the network of a frozen member.
struct MemberOutput {
  MemberOutput(std::shared_ptr<const Member> source_member, const std::string& name = kLogits)
      : member(std::move(source_member)), value(member->RequireValue(name)) {}

  using Key = std::pair<const Member*, size_t>;
  [[nodiscard]] Key key() const { return {member.get(), value.node}; }
  [[nodiscard]] size_t width() const { return member->network->GetWidth(value); }

  std::shared_ptr<const Member> member;
  Value value;
};

/// Returns the parent output that each of `member`'s links reads, in link order.
[[nodiscard]] std::vector<MemberOutput> GetLinkedOutputs(const Member& member);

/// Computes outputs of frozen members on one block of rows. Runs each required member once.
class FrozenGraph {
 public:
  /// Returns the output's values for the block if they are already computed, or an empty view.
  using CacheLookup = std::function<ConstMatrixView(const MemberOutput&)>;

  /// If `fold` is set, a bagged member runs only that fold's model.
  FrozenGraph(std::span<const MemberOutput> requested_outputs, size_t max_rows,
              const CacheLookup& lookup_cached = {}, std::optional<size_t> fold = {});

  /// `training_seed` enables dropout and keeps the buffers, so that only the first call allocates.
  void Run(const FeatureView& features, std::optional<uint64_t> training_seed = {});

  /// Returns the values of `requested_outputs[index]` for the rows of the last Run.
  [[nodiscard]] ConstMatrixView GetResult(size_t index) const {
    return slots_[requested_slots_[index]].View().SliceRows(0, row_count_);
  }

 private:
  struct OutputSlot {
    Matrix computed;
    ConstMatrixView cached;
    [[nodiscard]] ConstMatrixView View() const {
      return cached.empty() ? computed.AsView() : cached;
    }
  };
  struct Task {
    std::shared_ptr<const Member> member;
    std::vector<size_t> link_slots;
    std::vector<ConstMatrixView> links;
    std::vector<std::pair<Value, size_t>> result_slots;
    std::unique_ptr<NetworkRunner> runner;
  };

  size_t PlanOutput(const MemberOutput& output, const CacheLookup& lookup_cached);
  void Run(Task& task, const FeatureView& features, std::optional<uint64_t> training_seed);

  size_t max_rows_;
  std::optional<size_t> fold_;
  size_t row_count_ = 0;
  std::vector<OutputSlot> slots_;
  std::vector<Task> tasks_;  ///< In topological order, parents first.
  std::map<MemberOutput::Key, size_t> slot_indices_;
  std::map<const Member*, size_t> task_indices_;
  std::vector<size_t> requested_slots_;
};

}  // namespace adagrow
