#include "runtime/replayer.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "runtime/run_state.h"

namespace runnel {
namespace {

// The first run moves weights and variables to the card; the second shows that they stay there.
constexpr int64_t kOrdinaryRuns = 2;
constexpr int64_t kPatienceGrowth = 4;
// These bound what a seat holds. One that is full starts afresh after so many runs that it had no recording for.
constexpr size_t kMaxEntries = 4096;
constexpr size_t kMaxKernels = 50'000;
constexpr int64_t kMissesOfFullSeat = 20'000;

template <class T>
void append_bytes(std::string& key, const T* items, size_t count) {
  key.append(reinterpret_cast<const char*>(items), count * sizeof(T));
}

void append_shapes(std::string& key, std::span<const Tensor> arguments) {
  for (const Tensor& argument : arguments) {
    const int64_t kind[] = {static_cast<int64_t>(argument.dtype()), argument.rank()};
    append_bytes(key, kind, std::size(kind));
    append_bytes(key, argument.shape().data(), argument.rank());
  }
}

bool are_numbers(std::span<const Tensor> tensors) {
  return std::ranges::all_of(tensors,
                             [](const Tensor& tensor) { return tensor.has_value() && is_plain(tensor.dtype()); });
}

}  // namespace

// The recordings that one caller at a time uses, and the memory that they share.
class Replayer::Seat {
 public:
  explicit Seat(Device& device) : memory_{device} {}

  // The arguments whose values must be in the key.
  const std::set<size_t>& read_by_host(const Program& program) { return shelves_[&program].read_by_host; }

  // `may_replay` is asked only if there is a recording.
  template <class Condition>
  bool try_run(const RecordedRun::Subject& subject, const std::string& key, std::span<const Tensor> arguments,
               std::span<Tensor> results, ThreadPool& threads, Condition may_replay) {
    Shelf& shelf = shelves_[&subject.program];
    const auto found = shelf.entries.find(key);
    Entry* entry = found == shelf.entries.end() ? nullptr : &found->second;
    if (!entry || !entry->recording) {
      if (is_full(entry != nullptr)) return false;
      if (!entry) {
        entry = &shelf.entries[key];
        ++entry_count_;
      }
      if (entry->runs_to_wait-- > 0) return false;
      if (!record(subject, arguments, threads, shelf, *entry)) return false;
    }
    if (!may_replay()) return false;
    if (entry->recording->replay(arguments, results, subject.is_shared, threads)) return true;
    wait_longer(*entry);
    return false;
  }

  std::mutex mutex;

 private:
  struct Entry {
    std::unique_ptr<RecordedRun> recording;
    int64_t runs_to_wait = kOrdinaryRuns;
    int64_t patience = kOrdinaryRuns;  // grows with each failure, so that failures cost next to nothing
  };
  struct Shelf {
    std::set<size_t> read_by_host;
    std::unordered_map<std::string, Entry> entries;
  };

  bool is_full(bool has_entry) {
    if (kernel_count_ < kMaxKernels && (has_entry || entry_count_ < kMaxEntries)) return false;
    if (++misses_ % kMissesOfFullSeat == 0) {
      for (auto& [program, shelf] : shelves_) clear(shelf);
      memory_.blocks.clear();
    }
    return true;
  }

  bool record(const RecordedRun::Subject& subject, std::span<const Tensor> arguments, ThreadPool& threads, Shelf& shelf,
              Entry& entry) {
    try {
      entry.recording = std::make_unique<RecordedRun>(subject, arguments, memory_, threads);
    } catch (const Error&) {
      wait_longer(entry);  // if the fault is the program's, the ordinary run reports it
      return false;
    }
    kernel_count_ += entry.recording->kernel_count();
    const std::vector<size_t>& read = entry.recording->arguments_read_by_host();
    if (std::ranges::includes(shelf.read_by_host, read)) return true;
    shelf.read_by_host.insert(read.begin(), read.end());
    clear(shelf);  // its keys lack those values
    return false;
  }

  void wait_longer(Entry& entry) {
    if (entry.recording) kernel_count_ -= entry.recording->kernel_count();
    entry.recording.reset();
    entry.runs_to_wait = entry.patience;
    entry.patience *= kPatienceGrowth;
  }

  void clear(Shelf& shelf) {
    for (auto& [key, entry] : shelf.entries) wait_longer(entry);
    entry_count_ -= shelf.entries.size();
    shelf.entries.clear();
  }

  RecordingMemory memory_;
  std::unordered_map<const Program*, Shelf> shelves_;
  size_t entry_count_ = 0;
  size_t kernel_count_ = 0;
  int64_t misses_ = 0;
};

struct Replayer::TakenSeat {
  Seat* seat = nullptr;
  std::unique_lock<std::mutex> lock = {};
};

Replayer::Caller::Caller(Replayer& replayer) : replayer_(replayer) {
  if (++replayer.callers_ > 1) replayer.is_shared_ = true;
}

Replayer::Replayer(const Program* whole, const Premises& premises, Device& device)
    : premises_(premises), device_(device) {
  if (whole) whole_.emplace(*whole);
  for (std::unique_ptr<Seat>& seat : seats_) seat = std::make_unique<Seat>(device);
}

Replayer::~Replayer() = default;

// It never waits, because a seat's holder may itself be waiting for this run to reach a gate.
Replayer::TakenSeat Replayer::take_seat() {
  for (const std::unique_ptr<Seat>& seat : seats_) {
    if (std::unique_lock lock(seat->mutex, std::try_to_lock); lock) return {seat.get(), std::move(lock)};
  }
  return {};
}

bool Replayer::passes_checks(std::span<const Tensor> arguments, const RunState& whole) const {
  if (!whole_ || whole_->checks.steps.empty()) return true;
  std::vector<Tensor> inputs(arguments.begin(), arguments.end());
  RunState state(whole.threads(), true, whole.layout(), nullptr);
  try {
    whole_->checks.run(inputs, {}, state);
    return true;
  } catch (const Error&) {
    return false;  // the ordinary run reports it, after whatever comes before it
  }
}

bool Replayer::try_whole(std::span<const Tensor> arguments, std::span<Tensor> results, RunState& state) {
  if (!whole_ || !are_numbers(arguments)) return false;
  const RecordedRun::Subject subject{whole_->rest, state.layout(), &premises_, is_shared_};
  std::string key;
  append_shapes(key, arguments);
  const TakenSeat taken = take_seat();
  return taken.seat && taken.seat->try_run(subject, key, arguments, results, state.threads(),
                                           [&] { return passes_checks(arguments, state); });
}

bool Replayer::try_part(const Program& part, std::string key, std::span<Tensor> arguments, std::span<Tensor> results,
                        RunState& state) {
  const TakenSeat taken = are_numbers(arguments) ? take_seat() : TakenSeat();
  if (!taken.seat) return false;
  append_shapes(key, arguments);
  const std::set<size_t>& read_by_host = taken.seat->read_by_host(part);
  for (size_t i = 0; i < arguments.size(); ++i) {
    Tensor& argument = arguments[i];
    const bool is_small = argument.byte_size() <= RN_SMALL_COPY_BYTES;
    if (read_by_host.contains(i)) {
      if (!is_small) return false;
      state.bring(argument, nullptr);
      append_bytes(key, argument.data<char>(), argument.byte_size());
    } else if (!argument.device() && !is_small && argument.buffer()->is_long_lived()) {
      state.bring(argument, &device_);  // which finds the copy that is kept there
    }
  }
  return taken.seat->try_run({part, state.layout(), nullptr, is_shared_}, key, arguments, results, state.threads(),
                             [] { return true; });
}

}  // namespace runnel
