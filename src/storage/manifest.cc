#include "storage/manifest.h"

#include "storage/format_1.h"
#include "storage/json_archive.h"
#include "support/checksum.h"
#include "support/json.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {

std::string SerializeManifest(const Json& model) {
  // This runs for every checkpoint, so `model` is formatted once and never copied.
  const std::string text = FormatCompactJson(model);
  return fmt::format(
      "{{\"format\": \"adagrow-model\", \"version\": {}, \"checksum\": \"{}\",\n\"model\": {}}}\n",
      kFormatVersion, Checksum().Add(text).ToHex(), text);
}

Json ParseManifest(std::string_view text) {
  Json manifest = ParseStoredJson(text);
  const auto version = JsonArchive::ForReading(manifest).GetChild("version").Read<int64_t>();
  if (version > kFormatVersion) {
    throw NewerFormatError(
        fmt::format("it has format {}, and this adagrow reads formats up to {}; upgrade adagrow",
                    version, kFormatVersion));
  }
  if (version < 1)
    ThrowInputError("the manifest has version {}; expected 1 to {}", version, kFormatVersion);
  // The checksum covers the compact form, so that indentation and line endings do not matter.
  const auto expected = JsonArchive::ForReading(manifest).GetChild("checksum").Read<std::string>();
  if (const std::string actual = Checksum().Add(FormatCompactJson(manifest.at("model"))).ToHex();
      actual != expected) {
    ThrowInputError("the manifest fails its checksum: got {}, expected {}", Quote(actual),
                    Quote(expected));
  }
  if (version == 1) MigrateFromFormat1(manifest.at("model"));
  return std::move(manifest.at("model"));
}

}  // namespace adagrow
