#include "kernels/cpu/products/sparse_plan.h"

#include <unistd.h>

#include <algorithm>
#include <bit>

namespace runnel::cpu {
namespace {

constexpr int64_t kMinRows = 24;  // these share the cost of bringing a block into the L1 cache
constexpr double kMinMultiplications = 4e6;

// A term loads a vector for each that it multiplies, and the end of each list is mispredicted. The figures were
// measured with AVX2; fewer cores sustain two loads a cycle with AVX-512.
constexpr double kCyclesPerTerm = 5;
constexpr double kCyclesPerWideTerm = 6;
constexpr double kCyclesPerList = 40;
constexpr double kTileCyclesPerVector = 0.52;

int64_t l1_cache_bytes() {
  constexpr int64_t kLeast = 32 * 1024;
#ifdef _SC_LEVEL1_DCACHE_SIZE
  static const int64_t reported = sysconf(_SC_LEVEL1_DCACHE_SIZE);
  return std::max(reported, kLeast);
#else
  return kLeast;
#endif
}

}  // namespace

double density_of(const float* values, int64_t count) {
  constexpr int64_t kProbes = 31;  // a prime, to meet different channels and columns
  constexpr int64_t kProbeLength = 16;
  if (count < kProbeLength) return 1;
  int64_t found = 0;
  for (int64_t probe = 0; probe < kProbes; ++probe) {
    const float* start = values + (count - kProbeLength) / kProbes * probe;
    for (int64_t i = 0; i < kProbeLength; ++i) found += start[i] != 0 ? 1 : 0;
  }
  return static_cast<double>(found) / (kProbes * kProbeLength);
}

BlockLists::BlockLists(KernelContext& context, int64_t blocks, int64_t pixels, int64_t block_terms)
    : pixels_(pixels),
      all_{block_terms, context.scratch<NonZeros::Span>(blocks * pixels),
           context.scratch<float>(blocks * pixels * block_terms),
           context.scratch<int16_t>(blocks * pixels * block_terms)} {}

SparsePlan::SparsePlan(int64_t row_count, int64_t column_count, int64_t term_count)
    : loops(sparse_loops()),
      kernels(strip_kernels<float>(false)),
      rows(row_count),
      columns(column_count),
      terms(term_count),
      group_width(columns > column_unit() ? 2 * column_unit() : column_unit()) {
  const uint64_t fitting = l1_cache_bytes() * 2 / 3 / sizeof(float) / group_width;
  block_terms = std::min(static_cast<int64_t>(std::bit_floor(fitting)), kLongestBlock);
}

int64_t SparsePlan::group_count() const { return ceil_div(columns, group_width); }

bool SparsePlan::is_worthwhile(double density, double extra_cycles) const {
  const double multiplications = static_cast<double>(rows) * static_cast<double>(columns) * static_cast<double>(terms);
  if (!loops.add || rows < kMinRows || multiplications < kMinMultiplications) return false;
  const double per_term = kernels.lanes > 8 ? kCyclesPerWideTerm : kCyclesPerTerm;
  const double per_group = per_term * density + kCyclesPerList / static_cast<double>(block_terms);
  return static_cast<double>(group_count()) * per_group + extra_cycles <
         kTileCyclesPerVector * static_cast<double>(ceil_div(columns, kernels.lanes));
}

int64_t SparsePlan::strip_count(int64_t tasks_per_strip, int64_t threads) const {
  constexpr int64_t kManyTasksPerThread = 4;
  const auto is_even = [&](int64_t tasks) { return tasks % threads == 0 || tasks >= kManyTasksPerThread * threads; };
  int64_t strips = ceil_div(rows, kMaxRows);
  while (!is_even(strips * tasks_per_strip) && rows / (strips + 1) >= kMinRows) ++strips;
  return strips;
}

}  // namespace runnel::cpu
