#include "support/object_store_client.h"

#include <arrow/filesystem/gcsfs.h>
#include <arrow/filesystem/s3fs.h>
#include <arrow/memory_pool.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>

#include "support/digits.h"
#include "support/scope_guard.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "support/uri.h"

namespace adagrow {
namespace {

/// With kDefaultMaxAttempts, the delays of one request add up to about kRetrySeconds. A Lease
/// outlasts that.
constexpr int64_t kDefaultMaxAttempts = 12;
constexpr double kRetrySeconds = 30;

/// Returns the first of the environment variables `names` that is set and not empty, or "".
std::string GetFirstVariable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no setenv calls.
    if (value != nullptr && *value != '\0') return value;
  }
  return "";
}

/// The environment variables of one store.
struct ClientSettings {
  std::string endpoint;
  std::string region;
  std::string access_key;  ///< If empty, the library searches for credentials itself.
  std::string secret_key;
  std::string session_token;
  int64_t max_attempts = kDefaultMaxAttempts;

  auto operator<=>(const ClientSettings&) const = default;
};

void OverrideWithOssSettings(ClientSettings& settings) {
  if (std::string endpoint = GetFirstVariable({"OSS_ENDPOINT"}); !endpoint.empty())
    settings.endpoint = std::move(endpoint);
  if (settings.endpoint.empty()) {
    ThrowInputError(
        "an oss:// URI requires the environment variable OSS_ENDPOINT, such as "
        "https://oss-cn-hangzhou.aliyuncs.com");
  }
  if (std::string region = GetFirstVariable({"OSS_REGION"}); !region.empty())
    settings.region = std::move(region);
  std::string access_key = GetFirstVariable({"OSS_ACCESS_KEY_ID", "ALIBABA_CLOUD_ACCESS_KEY_ID"});
  if (access_key.empty()) return;
  settings.access_key = std::move(access_key);
  settings.secret_key =
      GetFirstVariable({"OSS_ACCESS_KEY_SECRET", "ALIBABA_CLOUD_ACCESS_KEY_SECRET"});
  settings.session_token = GetFirstVariable({"OSS_SESSION_TOKEN", "ALIBABA_CLOUD_SECURITY_TOKEN"});
}

ClientSettings ReadClientSettings(const std::string& scheme) {
  if (scheme == "gs") return {.endpoint = GetFirstVariable({"STORAGE_EMULATOR_HOST"})};
  ClientSettings settings{.endpoint = GetFirstVariable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}),
                          .region = GetFirstVariable({"AWS_REGION", "AWS_DEFAULT_REGION"}),
                          .access_key = GetFirstVariable({"AWS_ACCESS_KEY_ID"}),
                          .secret_key = GetFirstVariable({"AWS_SECRET_ACCESS_KEY"}),
                          .session_token = GetFirstVariable({"AWS_SESSION_TOKEN"})};
  if (const std::string attempts = GetFirstVariable({"AWS_MAX_ATTEMPTS"}); !attempts.empty()) {
    settings.max_attempts = ParseDigits<int64_t>(attempts).value_or(0);
    if (settings.max_attempts < 1)
      ThrowInputError("AWS_MAX_ATTEMPTS is {}; expected an integer of 1 or more", Quote(attempts));
  }
  if (scheme == "oss") OverrideWithOssSettings(settings);
  return settings;
}

/// Retries the errors that the service marks as retryable, with exponential backoff. After a
/// request has used all its attempts, others get one each for a few seconds, so that the cleanup
/// after an outage does not wait again for every file.
class BackoffRetryStrategy final : public arrow::fs::S3RetryStrategy {
 public:
  explicit BackoffRetryStrategy(int64_t max_attempts) : max_attempts_(max_attempts) {}

  bool ShouldRetry(const AWSErrorDetail& error, int64_t attempted_retries) override {
    const auto now = std::chrono::steady_clock::now();
    if (!error.should_retry || now < suspended_until_.load()) return false;
    if (attempted_retries + 1 < max_attempts_) return true;
    suspended_until_ = now + std::chrono::seconds(10);
    return false;
  }

  int64_t CalculateDelayBeforeNextRetry(const AWSErrorDetail& /*error*/,
                                        int64_t attempted_retries) override {
    return std::min<int64_t>(int64_t{100} << std::min<int64_t>(attempted_retries, 6), 5000);
  }

 private:
  int64_t max_attempts_;
  std::atomic<std::chrono::steady_clock::time_point> suspended_until_;
};

/// The system pool releases freed memory, whereas Arrow's default pool retains it.
arrow::io::IOContext MakeIoContext() { return arrow::io::IOContext(arrow::system_memory_pool()); }

template <class Options>
void SetEndpoint(const std::string& endpoint, const char* default_scheme, Options& options) {
  const size_t separator = endpoint.find("://");
  const bool has_scheme = separator != std::string::npos;
  options.scheme = has_scheme ? endpoint.substr(0, separator) : default_scheme;
  options.endpoint_override = endpoint.substr(has_scheme ? separator + 3 : 0);
  if (options.endpoint_override.ends_with('/')) options.endpoint_override.pop_back();
}

arrow::Result<std::shared_ptr<arrow::fs::FileSystem>> MakeS3Client(const std::string& bucket,
                                                                   const ClientSettings& settings) {
  ARROW_RETURN_NOT_OK(arrow::fs::EnsureS3Initialized());
  arrow::fs::S3Options options =
      settings.access_key.empty()
          ? arrow::fs::S3Options::Defaults()
          : arrow::fs::S3Options::FromAccessKey(settings.access_key, settings.secret_key,
                                                settings.session_token);
  if (settings.endpoint.empty()) {
    options.region = arrow::fs::ResolveS3BucketRegion(bucket).ValueOr(settings.region);
  } else {
    SetEndpoint(settings.endpoint, "https", options);
    options.region = settings.region.empty() ? "us-east-1" : settings.region;
    // Alibaba's endpoints reject a bucket name in the path.
    options.force_virtual_addressing = options.endpoint_override.ends_with(".aliyuncs.com");
  }
  options.retry_strategy = std::make_shared<BackoffRetryStrategy>(settings.max_attempts);
  options.connect_timeout = 5;
  options.request_timeout = 10;  // Without any progress.
  options.background_writes = false;
  options.allow_delayed_open = true;  // A small object then takes one request, and not three.
  auto client = arrow::fs::S3FileSystem::Make(options, MakeIoContext());
  // Constructed after the static objects of the first client, and so destroyed before them.
  static const ScopeGuard finalize_at_exit([pid = getpid()] {
    if (pid == getpid()) std::ignore = arrow::fs::EnsureS3Finalized();
  });
  return client;
}

/// Arrow's GCS client lists a subdirectory only if a marker object exists for it, which most
/// writers do not create. This wrapper derives the subdirectories from a recursive listing.
class ImplicitDirectoryFileSystem final : public arrow::fs::SubTreeFileSystem {
 public:
  explicit ImplicitDirectoryFileSystem(std::shared_ptr<arrow::fs::FileSystem> base)
      : SubTreeFileSystem("", std::move(base)) {}

  using SubTreeFileSystem::GetFileInfo;
  arrow::Result<arrow::fs::FileInfoVector> GetFileInfo(
      const arrow::fs::FileSelector& selector) override {
    arrow::fs::FileSelector recursive_selector = selector;
    recursive_selector.recursive = true;
    auto descendants = base_fs()->GetFileInfo(recursive_selector);
    if (selector.recursive || !descendants.ok()) return descendants;
    arrow::fs::FileInfoVector children;
    std::set<std::string> directories;
    for (const arrow::fs::FileInfo& info : *descendants) {
      const size_t slash = info.path().find('/', selector.base_dir.size() + 1);
      if (slash == std::string::npos && info.IsFile()) {
        children.push_back(info);
      } else if (const auto path = info.path().substr(0, slash); directories.insert(path).second) {
        children.emplace_back(path, arrow::fs::FileType::Directory);
      }
    }
    return children;
  }
};

arrow::Result<std::shared_ptr<arrow::fs::FileSystem>> MakeGcsClient(
    const ClientSettings& settings) {
  arrow::fs::GcsOptions options = settings.endpoint.empty() ? arrow::fs::GcsOptions::Defaults()
                                                            : arrow::fs::GcsOptions::Anonymous();
  if (!settings.endpoint.empty()) SetEndpoint(settings.endpoint, "http", options);
  options.retry_limit_seconds = kRetrySeconds;
  const auto client = arrow::fs::GcsFileSystem::Make(options, MakeIoContext());
  if (!client.ok()) return client.status();
  return std::make_shared<ImplicitDirectoryFileSystem>(*client);
}

}  // namespace

ResolvedPath ResolveUri(const std::filesystem::path& uri) {
  const auto [scheme, bucket, key] = ParseUri(uri);
  const ClientSettings settings = ReadClientSettings(scheme);
  // A forked child must not share its parent's connections.
  using ClientKey = std::tuple<pid_t, std::string, std::string, ClientSettings>;
  // Never destroyed, because the libraries shut down before static objects do.
  static auto& clients = *new std::map<ClientKey, std::shared_ptr<arrow::fs::FileSystem>>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  auto& client = clients[{getpid(), scheme, bucket, settings}];
  if (!client) {
    auto created = scheme == "gs" ? MakeGcsClient(settings) : MakeS3Client(bucket, settings);
    if (!created.ok()) {
      ThrowInputError("cannot create a client for {}://{}: {}", scheme, bucket,
                      MakePrintable(created.status().message()));
    }
    client = *std::move(created);
  }
  return {client, key.empty() ? bucket : bucket + "/" + key};
}

}  // namespace adagrow
