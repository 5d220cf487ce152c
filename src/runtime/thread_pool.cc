#include "runtime/thread_pool.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <csignal>

#include "runtime/clock.h"
#include "runtime/float_mode.h"

namespace runnel {
namespace {

// Long enough to bridge the serial steps between two parallel kernels, since waking a thread takes tens of
// microseconds.
constexpr int64_t kSpinNanoseconds = 200'000;
constexpr int kSpinsPerCheck = 64;
constexpr int kFetchedFrameBytes = 768;

// Returns whether `done` became true before the spinning time was up.
template <class Done>
bool spin_until(Done done) {
  for (int64_t deadline = 0;;) {
    for (int i = 0; i < kSpinsPerCheck; ++i) {
      if (done()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
    const int64_t time = monotonic_ns();
    if (deadline == 0) deadline = time + kSpinNanoseconds;
    if (time > deadline) return false;
  }
}

// A task reaches its data through a chain of references, each into a later frame of the caller's stack. Fetching the
// frames together spares it a wait for each.
void fetch_frames(const void* innermost) {
  for (int i = 0; i < kFetchedFrameBytes; i += 64) __builtin_prefetch(static_cast<const char*>(innermost) + i);
}

void futex(std::atomic<uint32_t>& word, int operation, uint32_t value) {
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

}  // namespace

ThreadPool::ThreadPool(int thread_count) : shares_(thread_count) {}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  for (Share& share : shares_) ++share.job;
  wake_sleepers();
  for (int worker = 1; worker < started_; ++worker) pthread_join(shares_[worker].thread, nullptr);
}

// If the system refuses a thread, the others take its share.
void ThreadPool::start_workers() noexcept {
  const auto main = [](void* erased) -> void* {
    auto* share = static_cast<Share*>(erased);
    share->pool->serve(static_cast<int>(share - share->pool->shares_.data()));
    return nullptr;
  };
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);  // the host's signals are for its own threads
  for (; started_ < thread_count(); ++started_) {
    Share& share = shares_[started_];
    share.pool = this;
    if (pthread_create(&share.thread, nullptr, main, &share) != 0) break;
    pthread_setname_np(share.thread, "runnel");
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

void ThreadPool::wake_sleepers() {
  ++wake_count_;
  futex(wake_count_, FUTEX_WAKE_PRIVATE, INT_MAX);
}

// A sleeper counts itself and then looks for a job, and a caller posts its job and then looks for sleepers, so one of
// the two sees the other.
void ThreadPool::await_job(const Share& share, uint32_t seen) {
  if (spin_until([&] { return share.job.load(std::memory_order_relaxed) != seen; })) return;
  ++sleepers_;
  for (uint32_t wakes = wake_count_; share.job == seen; wakes = wake_count_) {
    futex(wake_count_, FUTEX_WAIT_PRIVATE, wakes);
  }
  --sleepers_;
}

void ThreadPool::serve(int worker) {
  const ScopedFloatMode float_mode;
  Share& own = shares_[worker];
  while (true) {
    const uint32_t seen = own.job;
    if (stopping_) return;
    if (own.unclaimed.load(std::memory_order_acquire) > 0) fetch_frames(own.user.load(std::memory_order_relaxed));
    const int shares = own.helps_others.load(std::memory_order_relaxed) ? thread_count() : 1;
    for (int offset = 0; offset < shares; ++offset) {
      const int64_t done = drain(shares_[(worker + offset) % thread_count()], worker);
      if (done > 0) finished_.fetch_add(done, std::memory_order_release);
    }
    await_job(own, seen);
  }
}

// The job's fields are used only after a claim, and a job cannot end while one of its tasks is claimed.
int64_t ThreadPool::drain(Share& share, int worker) {
  int64_t done = 0;
  for (int64_t left = share.unclaimed.load(std::memory_order_relaxed); left > 0;) {
    if (!share.unclaimed.compare_exchange_weak(left, left - 1, std::memory_order_acquire)) continue;
    share.task(share.user.load(std::memory_order_relaxed), share.end - left--, worker);
    ++done;
  }
  return done;
}

void ThreadPool::parallel_for(int64_t count, Task task, void* user) noexcept {
  if (thread_count() == 1 || busy_.test_and_set(std::memory_order_acquire)) {
    for (int64_t index = 0; index < count; ++index) task(user, index, 0);
    return;
  }
  if (started_ < thread_count()) start_workers();
  int64_t end = 0;
  for (int worker = 0; worker < thread_count(); ++worker) {
    const int64_t length = count / thread_count() + (worker < count % thread_count() ? 1 : 0);
    Share& share = shares_[worker];
    share.end = end += length;
    share.task = task;
    share.user.store(user, std::memory_order_relaxed);
    // With a task each, only a sleeper's could be left over, and the caller will see to that.
    share.helps_others.store(count > thread_count(), std::memory_order_relaxed);
    share.unclaimed.store(length, std::memory_order_release);
    share.job.store(share.job.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }
  if (sleepers_.fetch_add(0) > 0) wake_sleepers();  // unlike a load, this cannot overtake the stores above
  delegated_ += count;
  for (Share& share : shares_) delegated_ -= drain(share, 0);
  const auto all_finished = [&] { return finished_.load(std::memory_order_acquire) == delegated_; };
  if (!spin_until(all_finished)) {
    while (!all_finished()) sched_yield();
  }
  busy_.clear(std::memory_order_release);
}

}  // namespace runnel
