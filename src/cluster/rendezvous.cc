#include "cluster/rendezvous.h"

#include <dlfcn.h>

#include <algorithm>
#include <random>

#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kEndpointPollInterval(20);

/// Looks for the module next to the program or library that contains this code, and then in the
/// installation's library directory. The module is never unloaded.
OpenTransport* LoadGloo() {
  constexpr const char* kModule = "libadagrow_gloo.so";
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&LoadGloo), &self);
  std::error_code ignored;
  const fs::path program = fs::canonical("/proc/self/exe", ignored).parent_path();
  const fs::path library = fs::path(self.dli_fname).parent_path();
  // For an executable, dladdr returns argv[0], which must not resolve to the working directory.
  void* module = nullptr;
  std::string cause;
  for (const fs::path& directory : {library, program, program / ".." / "lib"}) {
    if (module != nullptr || !directory.is_absolute() || !fs::exists(directory / kModule)) continue;
    module = dlopen((directory / kModule).c_str(), RTLD_NOW);
    if (module == nullptr) cause = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc's is safe.
  }
  if (module == nullptr) module = dlopen(kModule, RTLD_NOW);
  if (module != nullptr)
    return reinterpret_cast<OpenTransport*>(dlsym(module, kOpenTransportSymbol));
  ThrowInputError(
      "a job of several tasks needs Gloo, which this build of adagrow lacks ({}); install "
      "libgloo-dev and rebuild, or set TF_CONFIG to {{}} to train in one process",
      cause.empty() ? fmt::format("{} was not found", kModule) : cause);
}

fs::path GetEndpointDirectory(const Job& job, const std::string& endpoint) {
  return job.directory() / "listeners" / endpoint;
}

}  // namespace

Rendezvous::Rendezvous(const Job& job) : job_(job) {
  OpenTransport* const open_transport = LoadGloo();
  std::string error;
  // Retries, because DNS may resolve a container's name only shortly after the container starts.
  for (const auto start = Clock::now(); !job.host().empty();) {
    transport_.reset(open_transport(job.host().c_str(), job.heartbeat_timeout().count(), error));
    if (transport_) return;
    if (Clock::now() - start > job.heartbeat_timeout()) break;
    std::this_thread::sleep_for(job.heartbeat_timeout() / 30);
  }
  ThrowInputError(
      "{} cannot listen on {}, its host in the cluster spec; expected an address of this machine "
      "({})",
      job.task(), Quote(job.host()), MakePrintable(error));
}

std::unique_ptr<ProcessGroup> Rendezvous::ConnectRanks(const fs::path& directory, size_t rank,
                                                       size_t world_size,
                                                       const WaitPredicate& should_continue) const {
  std::exception_ptr failure;
  auto process_group = transport_->Connect(directory, rank, world_size, [&] {
    try {
      return should_continue();
    } catch (...) {
      failure = std::current_exception();
      return false;
    }
  });
  if (failure) std::rethrow_exception(failure);
  return process_group;
}

std::shared_ptr<Channel> Rendezvous::ConnectToEndpoint(const std::string& endpoint,
                                                       const WaitPredicate& should_continue) const {
  constexpr int kMaxAttempts = 3;
  std::random_device random;
  for (int failure_count = 0; should_continue();
       std::this_thread::sleep_for(kEndpointPollInterval)) {
    const fs::path directory = GetEndpointDirectory(job_, endpoint) /
                               fmt::format("{}-{:08x}{:08x}", job_.task(), random(), random());
    std::error_code ignored;
    if (!fs::create_directory(directory, ignored)) continue;
    // The endpoint may belong to a terminated process; the next listener then removes it.
    bool is_waiting = true;
    auto process_group = ConnectRanks(
        directory, 1, 2, [&] { return is_waiting = fs::exists(directory) && should_continue(); });
    if (process_group) return std::make_shared<Channel>(std::move(process_group), 0);
    fs::remove_all(directory, ignored);
    if (!is_waiting || ++failure_count < kMaxAttempts) continue;
    throw std::runtime_error(
        fmt::format("{} on {} cannot connect to the endpoint {}; every task must be able to reach "
                    "any port on the other tasks' hosts",
                    job_.task(), Quote(job_.host()), endpoint));
  }
  return nullptr;
}

std::unique_ptr<ProcessGroup> Rendezvous::CreateProcessGroup(
    size_t group_id, size_t rank, size_t world_size, const WaitPredicate& should_continue) const {
  const fs::path directory = job_.directory() / "groups" / std::to_string(group_id);
  std::error_code ignored;
  fs::create_directories(directory, ignored);
  return ConnectRanks(directory, rank, world_size, should_continue);
}

ConnectionListener::ConnectionListener(const Rendezvous& rendezvous, const std::string& endpoint,
                                       Handler handler)
    : rendezvous_(rendezvous),
      directory_(GetEndpointDirectory(rendezvous.job(), endpoint)),
      handler_(std::move(handler)) {
  std::error_code ignored;
  fs::remove_all(directory_, ignored);
  fs::create_directories(directory_);
  accept_thread_ =
      std::jthread([this](const std::stop_token& stop_token) { AcceptConnections(stop_token); });
}

void ConnectionListener::AcceptConnections(const std::stop_token& stop_token) {
  for (; !stop_token.stop_requested(); std::this_thread::sleep_for(kEndpointPollInterval)) {
    connections_.remove_if(
        [](const Connection& connection) { return connection.is_closed.load(); });
    std::error_code error;
    for (fs::directory_iterator entry(directory_, error), end; entry != end;
         entry.increment(error)) {
      if (std::ranges::contains(connections_, entry->path(), &Connection::directory)) continue;
      Connection& connection = connections_.emplace_back(entry->path());
      connection.thread =
          std::jthread([this, &connection](const std::stop_token& connection_stop_token) {
            ServeConnection(connection.directory, connection_stop_token);
            std::error_code ignored;
            fs::remove_all(connection.directory, ignored);
            connection.is_closed = true;
          });
    }
  }
  for (Connection& connection : connections_) connection.thread.request_stop();
}

void ConnectionListener::ServeConnection(const fs::path& directory,
                                         const std::stop_token& stop_token) const try {
  const auto start = Clock::now();
  auto process_group = rendezvous_.ConnectRanks(directory, 0, 2, [&] {
    return !stop_token.stop_requested() &&
           Clock::now() - start < rendezvous_.job().heartbeat_timeout();
  });
  if (!process_group) return;
  const auto channel = std::make_shared<Channel>(std::move(process_group), 1);
  const std::stop_callback abort_on_stop(stop_token, [&] { channel->Abort(); });
  try {
    handler_(channel);
  } catch (const std::exception& error) {
    fmt::println(stderr, "{} closed a connection after an error: {}", rendezvous_.job().task(),
                 error.what());
  }
  channel->Abort();
} catch (const std::exception&) {
  return;  // The client retries.
}

}  // namespace adagrow
