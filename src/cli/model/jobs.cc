#include "cli/model/jobs.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

namespace runnel::cli {
namespace {

namespace fs = std::filesystem;

// The version's text lies inside the library, whereas a function's address may be that of a stub in this program.
fs::path own_library() {
  Dl_info info{};
  if (dladdr(RN_Version(), &info) == 0) throw std::runtime_error("cannot find the file of libtensorflow");
  return fs::canonical(info.dli_fname);
}

[[noreturn]] void fail(int cause, const std::string& action) {
  throw std::system_error(cause, std::generic_category(), "cannot " + action);
}

// Unlike a pipe it never fills up, so nobody has to read while the worker writes.
class MemoryFile {
 public:
  MemoryFile() : descriptor_(memfd_create("runnel", MFD_CLOEXEC)) {
    if (descriptor_ < 0) fail(errno, "make a file in memory");
    // Above the descriptors that the worker is given, so that none is overwritten before it is passed on.
    close(std::exchange(descriptor_, fcntl(descriptor_, F_DUPFD_CLOEXEC, kOutcomeDescriptor + 1)));
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

std::vector<std::string> environment_with(const Environment& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry; ++entry) {
    if (!changes.contains(std::string(*entry, std::strcspn(*entry, "=")))) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : changes) entries.push_back(name + "=" + value);
  return entries;
}

// Returns the status that `waitpid` gives.
int run_worker(const MemoryFile& job, const MemoryFile& outcome, const MemoryFile& log, const Environment& changes) {
  std::string program = own_library().parent_path() / "runnel/runnel-worker";
  char* const arguments[] = {program.data(), nullptr};
  std::vector<std::string> entries = environment_with(changes);
  std::vector<char*> environment;
  for (std::string& entry : entries) environment.push_back(entry.data());
  environment.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, job.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log.descriptor(), STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, outcome.descriptor(), kOutcomeDescriptor);
  pid_t worker = 0;
  const int error = posix_spawn(&worker, program.c_str(), &actions, nullptr, arguments, environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail(error, "start '" + program + "'");
  int status = 0;
  while (waitpid(worker, &status, 0) < 0 && errno == EINTR) continue;
  return status;
}

std::string describe_death(int status, std::string log) {
  constexpr size_t kLongestLog = 1000;
  log.erase(log.find_last_not_of('\n') + 1);
  if (log.size() > kLongestLog) log.replace(0, log.size() - kLongestLog, "...");
  return (WIFSIGNALED(status) ? std::string("the process that ran the model died: ") + strsignal(WTERMSIG(status))
                              : "the process that ran the model exited with " + std::to_string(WEXITSTATUS(status))) +
         (log.empty() ? "" : ". It wrote:\n" + log);
}

// Another library must get its own libtensorflow_framework and C++ runtime, whichever come first for this one.
void prefer_folder_of(const fs::path& library, Environment& changes) {
  const char* others = std::getenv("LD_LIBRARY_PATH");
  changes["LD_LIBRARY_PATH"] = library.parent_path().string() + (others && *others ? std::string(":") + others : "");
}

}  // namespace

PlainTensor to_plain(const Tensor& tensor) {
  return PlainTensor::copy_of(tensor.dtype(), tensor.shape(), TF_TensorData(tensor.get()),
                              TF_DataTypeSize(tensor.dtype()));
}

Job make_job(const CallableModel& model, const std::vector<Feed>& feeds, const SessionSettings& settings) {
  Job job{.library = own_library(),
          .tags = model.file.tags,
          .config = settings.config_proto(),
          .readable_folder = settings.allows_files ? "" : model.file.folder(),
          .initializers = model.initializers,
          .targets = model.targets};
  if (model.file.is_saved_model) {
    job.saved_model = model.file.path;
  } else {
    const auto contents = detail::own(detail::checked(RN_ReadGraphDef, model.file.path.c_str()), TF_DeleteBuffer);
    job.graph_def.assign(static_cast<const char*>(contents->data), contents->length);
  }
  for (const Feed& feed : feeds) {
    job.feeds.push_back(tensor_name(feed.output));
    job.values.push_back(to_plain(feed.value));
  }
  for (const Port& output : model.entry.outputs) job.fetches.push_back(tensor_name(output.output));
  return job;
}

std::string find_library(const std::string& path) {
  for (const char* rest : {"", "/libtensorflow.so.2", "/lib/libtensorflow.so.2"}) {
    if (fs::is_regular_file(path + rest)) return fs::absolute(path + rest);
  }
  throw std::runtime_error("there is no library at '" + path + "'; give the path of a libtensorflow.so.2");
}

Outcome run_job(const CallableModel& model, const Job& job, Environment changes) {
  const bool is_other = job.library != own_library();
  if (is_other) prefer_folder_of(job.library, changes);
  const MemoryFile request;
  const MemoryFile reply;
  const MemoryFile log;
  write_descriptor(request.descriptor(), encode(job));
  const int status = run_worker(request, reply, log, changes);
  Outcome outcome = status == 0 ? decode_outcome(read_descriptor(reply.descriptor()))
                                : Outcome{describe_death(status, read_descriptor(log.descriptor()))};
  if (outcome.error.empty()) return outcome;
  throw std::runtime_error(is_other ? "with '" + job.library + "': " + outcome.error
                                    : outcome.error + model.advice_on(outcome.code));
}

}  // namespace runnel::cli
