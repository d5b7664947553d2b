// Object store URIs, which are passed around in a std::filesystem::path like local paths.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace adagrow {

/// Whether `path` starts with `SCHEME://`. For a supported scheme one slash is enough, because
/// Python's pathlib and other normalizers reduce `s3://bucket` to `s3:/bucket`.
[[nodiscard]] bool IsUri(const std::filesystem::path& path);

struct ObjectUri {
  std::string scheme;  ///< "s3", "gs" or "oss".
  std::string bucket;
  std::string key;  ///< Without a leading or trailing slash. Empty for the bucket itself.
};

/// Throws an InputError that names `option_name` if `uri` has an unsupported scheme, no valid
/// bucket name, or credentials. The message never quotes `uri`.
[[nodiscard]] ObjectUri ParseUri(const std::filesystem::path& uri,
                                 std::string_view option_name = "a path");

/// Throws the errors of ParseUri if `path` is a URI.
void ValidatePath(const std::filesystem::path& path, std::string_view option_name);

}  // namespace adagrow
