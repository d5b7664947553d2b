// Reads a tf.train.SequenceExample as a tf.train.Example.
#pragma once

#include <algorithm>

#include "example.pb.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {

/// Adds each feature list of `example` to its features, as the values of all steps in order. Throws
/// an InputError if a feature list has the name of a context feature.
inline void MergeFeatureLists(wire::Example& example) {
  const int context_size = example.features().entry_size();
  for (const wire::Example::ListEntry& list : example.feature_lists().entry()) {
    auto& entries = *example.mutable_features()->mutable_entry();
    if (std::any_of(entries.begin(), entries.begin() + context_size,
                    [&](const auto& entry) { return entry.name() == list.name(); })) {
      ThrowInputError("{} names both a context feature and a feature list; rename one of them",
                      Quote(list.name()));
    }
    wire::Example::Entry& entry = *entries.Add();
    entry.set_name(list.name());
    for (const wire::Example::Feature& step : list.list().step())
      entry.mutable_feature()->MergeFrom(step);
  }
}

}  // namespace adagrow
