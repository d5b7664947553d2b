// The envelope of a model directory's manifest: its version and its checksum.
#pragma once

#include <string>
#include <string_view>

#include "adagrow/error.h"
#include "runtime/manifest_name.h"
#include "support/json_fwd.h"

namespace adagrow {

/// The manifest of a run that will replace the model in kManifestName when it ends.
inline constexpr std::string_view kPendingManifestName = "adagrow.pending.json";
/// The lock file, which exists in every directory that a trainer has written to.
inline constexpr std::string_view kLockName = "adagrow.lock";
inline constexpr int kFormatVersion = 2;

/// The manifest's version is above kFormatVersion.
class NewerFormatError : public InputError {
 public:
  using InputError::InputError;
};

/// Returns the text of a manifest that contains `model`.
[[nodiscard]] std::string SerializeManifest(const Json& model);

/// Verifies the checksum of a manifest, and returns its `model`, migrated to the current format.
/// Throws NewerFormatError, or an InputError or a JSON exception if `text` is corrupt.
[[nodiscard]] Json ParseManifest(std::string_view text);

}  // namespace adagrow
