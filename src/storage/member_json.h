// The stored format of a member: an entry of the manifest's `networks`, and its tensor files.
#pragma once

#include <filesystem>
#include <stdexcept>

#include "adagrow/member.h"
#include "support/json_fwd.h"

namespace adagrow {

/// How much of a model is loaded or written.
enum class SerializationMode : uint8_t {
  kInspect,  ///< Unknown layer kinds become placeholders; the model must not run or be saved.
  kPredict,
  kResume  ///< Also the out-of-fold logits and the resume state.
};

/// Writes the weights of `member` into `directory`, and for kResume also its out-of-fold logits.
/// Returns the manifest entry.
[[nodiscard]] Json WriteMember(const std::filesystem::path& directory, const Member& member,
                               SerializationMode mode);

/// A stored layer is of a kind that the caller did not supply.
class MissingLayerKindError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct MemberReadContext {
  const std::filesystem::path& directory;
  const FeatureLayout& layout;
  std::span<const LayerKind> layers;  ///< Custom kinds, in addition to the built-in ones.
  SerializationMode mode;
};

/// Returns a network with the layers of `network`, built for the features of `layout`.
[[nodiscard]] Network RebuildNetwork(const Network& network, const FeatureLayout& layout,
                                     std::span<const LayerKind> layers);

/// Reads a manifest entry and its tensor files. The member's parents must be in `earlier_members`.
[[nodiscard]] Member ReadMember(const Json& entry, const Members& earlier_members,
                                const MemberReadContext& source);

}  // namespace adagrow
