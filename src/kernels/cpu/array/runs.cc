#include "kernels/cpu/array/runs.h"

#include <cstring>

#include "base/tensor.h"

namespace runnel::cpu {
namespace {

static_assert(sizeof kZeroElement >= sizeof(TString));

constexpr int64_t kPatternBytes = 64;
constexpr int64_t kPrefetchDistance = 8;

template <int kBytes>
struct FixedMover {
  void operator()(const char* source, char* target) const { std::memcpy(target, source, kBytes); }
};

// Two moves that may overlap cover any size up to twice theirs, without a call or a branch.
template <int kBytes>
struct ShortMover {
  int64_t bytes;

  void operator()(const char* source, char* target) const {
    std::memcpy(target, source, kBytes);
    std::memcpy(target + bytes - kBytes, source + bytes - kBytes, kBytes);
  }
};

struct LongMover {
  int64_t bytes;

  void operator()(const char* source, char* target) const { std::memcpy(target, source, bytes); }
};

struct StringMover {
  int64_t length;

  void operator()(const char* source, char* target) const { copy_elements(DType::kString, source, target, length); }
};

// Repeats the first kPatternBytes of `target` through all of it.
void repeat_pattern(char* target, int64_t bytes) {
  char pattern[kPatternBytes];
  std::memcpy(pattern, target, kPatternBytes);
  for (int64_t done = kPatternBytes; done < bytes - kPatternBytes; done += kPatternBytes) {
    std::memcpy(target + done, pattern, kPatternBytes);
  }
  std::memcpy(target + bytes - kPatternBytes, pattern, kPatternBytes);
}

}  // namespace

template <class Loop>
void RunCopier::with_mover(const Loop& loop) const {
  if (bytes_ == 0) return;
  if (holds_strings_) return loop(StringMover{bytes_ / static_cast<int64_t>(sizeof(TString))});
  if (bytes_ == 4) return loop(FixedMover<4>{});
  if (bytes_ > 64) return loop(LongMover{bytes_});
  if (bytes_ > 32) return loop(ShortMover<32>{bytes_});
  if (bytes_ > 16) return loop(ShortMover<16>{bytes_});
  if (bytes_ > 8) return loop(ShortMover<8>{bytes_});
  if (bytes_ == 8) return loop(FixedMover<8>{});
  if (bytes_ > 4) return loop(ShortMover<4>{bytes_});
  if (bytes_ > 1) return loop(ShortMover<2>{bytes_});
  loop(FixedMover<1>{});
}

void RunCopier::copy_each(int64_t count, const char* source, int64_t source_step, char* target,
                          int64_t target_step) const {
  if (!holds_strings_ && target_step == bytes_ && count * bytes_ > kPatternBytes) {
    if (source_step == bytes_) return LongMover{count * bytes_}(source, target);
    if (source_step == 0 && kPatternBytes % bytes_ == 0) {
      copy_each(kPatternBytes / bytes_, source, 0, target, bytes_);
      return repeat_pattern(target, count * bytes_);
    }
  }
  with_mover([=](auto move) {
    for (int64_t i = 0; i < count; ++i) move(source + i * source_step, target + i * target_step);
  });
}

void RunCopier::gather(int64_t count, const int64_t* rows, const char* source, const char* filler, char* target) const {
  with_mover([=, bytes = bytes_](auto move) {
    const auto run = [=](int64_t i) { return rows[i] < 0 ? filler : source + rows[i] * bytes; };
    for (int64_t i = 0; i < count; ++i) {
      if (bytes > 8 && i + kPrefetchDistance < count) __builtin_prefetch(run(i + kPrefetchDistance));
      move(run(i), target + i * bytes);
    }
  });
}

void RunCopier::scatter(int64_t count, const int64_t* rows, const char* source, int64_t source_step,
                        char* target) const {
  with_mover([=, bytes = bytes_](auto move) {
    for (int64_t i = 0; i < count; ++i) move(source + i * source_step, target + rows[i] * bytes);
  });
}

}  // namespace runnel::cpu
