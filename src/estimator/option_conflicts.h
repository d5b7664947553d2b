// Resolves the search space and rejects options that conflict with it or with each other.
#pragma once

#include "adagrow/options.h"
#include "adagrow/search.h"

namespace adagrow {

/// Returns the search space that `options` name or imply; `nullopt` with a custom generator.
[[nodiscard]] std::optional<SearchSpace> ResolveSearchSpace(const TrainOptions& options,
                                                            const SearchParts& parts);

/// Returns false only if no network can use a numeric embedding.
[[nodiscard]] bool MayUseNumericEmbeddings(const TrainOptions& options, const SearchParts& parts);

/// Throws an InputError that names any option that the selected search would ignore, or that
/// conflicts with another option or with a custom component in `parts`.
void ValidateOptionCompatibility(const TrainOptions& options, const SearchParts& parts);

/// TOML keys. A key that ends in '.' matches a whole section.
using OptionKeys = std::initializer_list<std::string_view>;

/// Returns the display name of each option that is set and matches one of `keys`. `only_entry`
/// restricts the search to one entry of a repeated section.
[[nodiscard]] std::vector<std::string> FindSetOptions(const TrainOptions& options, OptionKeys keys,
                                                      std::optional<size_t> only_entry = {});

/// Returns false if `learners` or `monotone` restricts the search to trees.
[[nodiscard]] bool CanTrainNetworks(const TrainOptions& options);

/// Returns whether any option of `section`, such as "evaluator.", is set.
[[nodiscard]] bool IsSectionSet(const TrainOptions& options, std::string_view section);

}  // namespace adagrow
