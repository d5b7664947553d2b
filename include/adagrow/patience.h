// Early stopping patience for candidates, iterations and the whole search.
#pragma once

#include <cstddef>
#include <optional>

namespace adagrow {

/// How long each level of the search may continue without improvement. With an Evaluator,
/// improvement is measured on the Evaluator's rows.
struct Patience {
  /// In steps for a subnetwork, or in epochs for one fold of k-fold training.
  std::optional<size_t> candidate;
  /// An iteration ends after this many steps in which no new candidate reached a new best loss.
  std::optional<size_t> iteration;
  std::optional<size_t> search;  ///< In iterations.
  /// A relative improvement of at most this fraction does not count. Defaults to 0.
  std::optional<double> min_gain;
  /// The interval at which `candidate` and `iteration` are checked. Defaults to a quarter of the
  /// smaller one.
  std::optional<size_t> check_every_steps;
};

}  // namespace adagrow
