// The list of the model families that the automatic search uses.
#include "search_spaces/model_family.h"

/// Declares the factory function of a family, and appends its result to `families`.
#define ADAGROW_REGISTER_FAMILY(factory)         \
  extern std::unique_ptr<ModelFamily> factory(); \
  families.push_back(factory())

namespace adagrow {

std::span<const std::unique_ptr<ModelFamily>> GetModelFamilies() {
  static const auto registry = [] {
    std::vector<std::unique_ptr<ModelFamily>> families;
    // NOLINTBEGIN(readability-redundant-declaration): only in a unity build.
    ADAGROW_REGISTER_FAMILY(MakeNetworkFamily);
    ADAGROW_REGISTER_FAMILY(MakeBoostingFamily);
    ADAGROW_REGISTER_FAMILY(MakeRandomBoostingFamily);
    ADAGROW_REGISTER_FAMILY(MakeForestFamily);
    ADAGROW_REGISTER_FAMILY(MakeTreesOnNetworkFamily);
    ADAGROW_REGISTER_FAMILY(MakeNetworkOnTreesFamily);
    // NOLINTEND(readability-redundant-declaration)
    return families;
  }();
  return registry;
}

}  // namespace adagrow
