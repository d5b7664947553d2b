#include "support/uri.h"

#include <algorithm>
#include <array>

#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

constexpr auto kSupportedSchemes = std::to_array<std::string_view>({"s3", "gs", "oss"});

std::string GetLowerCaseScheme(std::string_view uri) {
  std::string scheme(uri.substr(0, uri.find(':')));
  std::ranges::transform(scheme, scheme.begin(), ToLowerAscii);
  return scheme;
}

bool IsBucketNameCharacter(char c) {
  const char lower = ToLowerAscii(c);
  return (lower >= 'a' && lower <= 'z') || (c >= '0' && c <= '9') || c == '.' || c == '-' ||
         c == '_';
}

}  // namespace

bool IsUri(const std::filesystem::path& path) {
  const std::string_view text = path.native();
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos || text.find('/') != colon + 1) return false;
  return text.substr(colon).starts_with("://") ||
         std::ranges::contains(kSupportedSchemes, GetLowerCaseScheme(text));
}

ObjectUri ParseUri(const std::filesystem::path& uri, std::string_view option_name) {
  std::string_view text = uri.native();
  ObjectUri parsed{.scheme = GetLowerCaseScheme(text)};
  if (!std::ranges::contains(kSupportedSchemes, parsed.scheme)) {
    ThrowInputError(
        "{} is a URI with the scheme {}; expected s3://, gs://, oss:// or a local path, such as a "
        "mount point",
        option_name, Quote(parsed.scheme));
  }
  text.remove_prefix(parsed.scheme.size() + 2);
  if (text.starts_with('/')) text.remove_prefix(1);
  parsed.bucket = text.substr(0, text.find('/'));
  if (parsed.bucket.empty() || parsed.bucket.starts_with('.') ||
      !std::ranges::all_of(parsed.bucket, IsBucketNameCharacter)) {
    ThrowInputError(
        "{} has no valid bucket name; expected {}://BUCKET/KEY, with the credentials and the "
        "endpoint in environment variables",
        option_name, parsed.scheme);
  }
  const std::filesystem::path key = fmt::format("/{}/", text.substr(parsed.bucket.size()));
  parsed.key = key.lexically_normal().parent_path().relative_path();
  return parsed;
}

void ValidatePath(const std::filesystem::path& path, std::string_view option_name) {
  if (IsUri(path)) std::ignore = ParseUri(path, option_name);
}

}  // namespace adagrow
