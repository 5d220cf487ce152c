#include "runtime/thread_pool.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <ctime>

#include "runtime/float_mode.h"

namespace runnel {
namespace {

// Long enough to bridge the serial steps between two parallel kernels, since waking a thread takes tens of
// microseconds.
constexpr int64_t kSpinNanoseconds = 200'000;
constexpr int kSpinsPerCheck = 64;
constexpr int kFetchedFrameBytes = 768;

int64_t now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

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
    const int64_t time = now();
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
  ++generation_;
  futex(generation_, FUTEX_WAKE_PRIVATE, INT_MAX);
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

void ThreadPool::serve(int worker) {
  const ScopedFloatMode float_mode;
  while (true) {
    const uint32_t seen = generation_;
    if (stopping_) return;
    work(worker);
    const auto has_news = [&] {
      return shares_[worker].unclaimed.load(std::memory_order_relaxed) > 0 ||
             generation_.load(std::memory_order_relaxed) != seen;
    };
    if (spin_until(has_news)) continue;
    ++sleepers_;
    while (generation_ == seen) futex(generation_, FUTEX_WAIT_PRIVATE, seen);
    --sleepers_;
  }
}

void ThreadPool::work(int worker) {
  for (int offset = 0; offset < thread_count(); ++offset) drain(shares_[(worker + offset) % thread_count()], worker);
}

// The job's fields are used only after a claim, and a job cannot end while one of its tasks is claimed.
void ThreadPool::drain(Share& share, int worker) {
  int64_t left = share.unclaimed.load(std::memory_order_relaxed);
  if (left > 0 && worker > 0) fetch_frames(share.user.load(std::memory_order_relaxed));
  int64_t finished = 0;
  while (left > 0) {
    if (!share.unclaimed.compare_exchange_weak(left, left - 1, std::memory_order_acquire)) continue;
    share.task(share.user.load(std::memory_order_relaxed), share.end - left--, worker);
    ++finished;
  }
  if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
}

void ThreadPool::parallel_for(int64_t count, Task task, void* user) noexcept {
  if (thread_count() == 1 || busy_.test_and_set(std::memory_order_acquire)) {
    for (int64_t index = 0; index < count; ++index) task(user, index, 0);
    return;
  }
  if (started_ < thread_count()) start_workers();
  unfinished_.store(count, std::memory_order_relaxed);
  int64_t end = 0;
  for (int worker = 0; worker < thread_count(); ++worker) {
    const int64_t length = count / thread_count() + (worker < count % thread_count() ? 1 : 0);
    Share& share = shares_[worker];
    share.end = end += length;
    share.task = task;
    share.user.store(user, std::memory_order_relaxed);
    share.unclaimed.store(length, std::memory_order_release);
  }
  ++generation_;
  if (sleepers_ > 0) futex(generation_, FUTEX_WAKE_PRIVATE, INT_MAX);
  work(0);
  const auto all_finished = [&] { return unfinished_.load(std::memory_order_acquire) == 0; };
  if (!spin_until(all_finished)) {
    while (!all_finished()) sched_yield();
  }
  busy_.clear(std::memory_order_release);
}

}  // namespace runnel
