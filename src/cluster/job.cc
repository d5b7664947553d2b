#include "cluster/job.h"

#include <fcntl.h>

#include <cmath>
#include <fstream>
#include <ranges>
#include <sstream>

#include "support/text.h"
#include "support/throw_input_error.h"
#include "support/uri.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;

/// Returns the host of "host:port" or "[::1]:port".
std::string ParseHost(const std::string& address) {
  if (address.starts_with('[')) return address.substr(1, address.find(']') - 1);
  return address.substr(0, address.rfind(':'));
}

std::string GetJobStatusFileName(const std::string& task) { return "job-status-" + task; }

std::optional<JobStatus> ParseJobStatus(const std::optional<std::string>& text) {
  if (!text || text->empty()) return {};
  return JobStatus{static_cast<JobStatus::Kind>(text->front() - '0'),
                   text->substr(text->find('\n') + 1)};
}

}  // namespace

std::string FormatTaskName(const std::string& job, int64_t index) {
  return fmt::format("{}-{}", job, index);
}

JobStatus JobStatus::FromException(const std::exception& error) {
  const bool is_input_error = dynamic_cast<const InputError*>(&error) != nullptr;
  return {is_input_error ? Kind::kInvalidInput : Kind::kFailed, error.what()};
}

void JobStatus::ThrowIfFailed() const {
  if (kind == Kind::kInvalidInput) throw InputError(reason);
  if (kind != Kind::kDone) throw std::runtime_error(reason);
}

Job::Job(const RunConfig& config, const ClusterOptions& options)
    : task_(FormatTaskName(config.task_type(), config.task_id())),
      heartbeat_timeout_(options.lost_after_secs.value_or(30)),
      join_timeout_(options.join_timeout_secs.value_or(
          config.session_creation_timeout_secs().value_or(7200))),
      directory_(options.rendezvous_dir.value_or(config.model_dir().value_or("")) / ".cluster") {
  if (IsUri(directory_)) {
    ThrowInputError(
        "a cluster cannot rendezvous in an object store; set --rendezvous-dir to a directory that "
        "all tasks share");
  }
  if (config.task_type() == "evaluator" && config.task_id() != 0)
    ThrowInputError("TF_CONFIG sets task.index to {} for the evaluator; expected 0",
                    config.task_id());
  for (const auto& [job, tasks] : config.cluster_spec()) {
    if (job == config.task_type()) host_ = ParseHost(tasks.at(config.task_id()));
    if (job == "chief" || job == "master" || job == "evaluator") continue;
    if (job != "worker" && job != "ps") {
      ThrowInputError("TF_CONFIG has the job {}; expected chief, master, worker, ps or evaluator",
                      Quote(job));
    }
    for (const int64_t index : std::views::keys(tasks))
      (job == "ps" ? servers_ : workers_).push_back(FormatTaskName(job, index));
  }
  std::error_code error;
  fs::create_directories(directory_ / "status", error);
  if (error) {
    ThrowInputError("cannot use {} as the {} directory: {}; set another {}",
                    MakePrintable(directory_.parent_path().string()),
                    options.rendezvous_dir ? "rendezvous" : "model", error.message(),
                    options.rendezvous_dir ? "--rendezvous-dir" : "--model-dir");
  }
}

std::vector<std::string> Job::GetFollowerTasks() const {
  std::vector<std::string> tasks = workers_;
  tasks.insert(tasks.end(), servers_.begin(), servers_.end());
  return tasks;
}

// Open file description locks, unlike flock(2) locks, can be queried without being acquired.
std::unique_ptr<FileDescriptor> Job::AcquireRoleLock(const std::string& role) const {
  auto file = std::make_unique<FileDescriptor>(directory_ / (role + ".lock"), O_RDWR | O_CREAT);
  flock lock{.l_type = F_WRLCK};
  if (fcntl(file->get(), F_OFD_SETLK, &lock) == 0) return file;
  if (const int error = errno; error != EAGAIN && error != EACCES) {
    ThrowInputError(
        "cannot lock a file in {}: {}; a cluster requires locks that all hosts share, so mount "
        "Lustre with -o flock, NFS without nolock or CIFS without nobrl, or set --rendezvous-dir "
        "to such a mount",
        MakePrintable(directory_.string()), std::generic_category().message(error));
  }
  ThrowInputError("another {} is running in {}; wait for it to exit, or set another --model-dir",
                  role, MakePrintable(directory_.parent_path().string()));
}

bool Job::IsRoleLocked(const std::string& role) const {
  const FileDescriptor file(directory_ / (role + ".lock"), O_RDWR | O_CREAT);
  flock lock{.l_type = F_WRLCK};
  return fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void Job::WriteStatusFile(const std::string& file_name, std::string_view text) const {
  WriteAtomically(directory_ / "status" / file_name, text, Sync::kNo);
}

std::optional<std::string> Job::ReadStatusFile(const std::string& file_name) const {
  const std::ifstream file(directory_ / "status" / file_name);
  if (!file) return {};
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

void Job::RemoveStatusFiles() const {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(directory_ / "status"))
    fs::remove(entry, ignored);
}

void Job::RemoveRendezvousFiles() const {
  std::error_code ignored;
  for (const char* name : {"listeners", "groups", "iterations"})
    fs::remove_all(directory_ / name, ignored);
}

void Job::WriteJobStatus(const std::string& task, const JobStatus& status) const {
  // The timestamp distinguishes this status from an identical one of an earlier job.
  WriteStatusFile(GetJobStatusFileName(task),
                  fmt::format("{} {}\n{}", static_cast<int>(status.kind),
                              GetSystemTimeSource().GetUnixTime(), status.reason));
}

std::optional<JobStatus> Job::ConsumeJobStatus() const {
  const std::optional<std::string> text = ReadStatusFile(GetJobStatusFileName(task_));
  std::error_code ignored;
  fs::remove(directory_ / "status" / GetJobStatusFileName(task_), ignored);
  return ParseJobStatus(text);
}

JobStatus Job::ConsumeStatusAfterChiefLoss() const {
  return ConsumeJobStatus().value_or(
      JobStatus{JobStatus::Kind::kFailed,
                task_ + " has lost the chief; restart the job to resume from its last checkpoint"});
}

JobStatusWatcher::JobStatusWatcher(const Job& job)
    : job_(job), initial_content_(job.ReadStatusFile(GetJobStatusFileName(job.task()))) {
  if (!initial_content_ || initial_content_->empty()) return;
  const double age_seconds =
      GetSystemTimeSource().GetUnixTime() - std::strtod(&(*initial_content_)[1], nullptr);
  grace_period_ = std::min(job.heartbeat_timeout(), Seconds(3 + std::abs(age_seconds)));
}

std::optional<JobStatus> JobStatusWatcher::Poll() const {
  const std::optional<std::string> text = job_.ReadStatusFile(GetJobStatusFileName(job_.task()));
  const bool may_be_stale = text == initial_content_ && elapsed() < grace_period_;
  return may_be_stale ? std::nullopt : ParseJobStatus(text);
}

void JobStatusWatcher::ThrowIfJoinTimedOut() const {
  if (elapsed() < job_.join_timeout()) return;
  throw std::runtime_error(fmt::format(
      "no chief has started in {} within {} s; start the chief, and set the same shared "
      "--model-dir, and --rendezvous-dir if any, for every task",
      MakePrintable(job_.directory().parent_path().string()), job_.join_timeout().count()));
}

}  // namespace adagrow
