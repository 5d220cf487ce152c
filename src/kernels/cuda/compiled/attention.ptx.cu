// Attention in one kernel, as PTX. A warp takes whole rows of scores, which never leave shared memory. The comments in
// the assembly stand for code that attention_module writes.
#include "kernels/cuda/compiled/attention_products.cuh"

extern __shared__ __align__(16) char attention_memory[];

namespace runnel::cuda {
namespace {

using Side = AttentionArguments::Side;
constexpr int kChunkLines = AttentionArguments::kChunkLines;

// Zeros follow the lines that are present.
__device__ __forceinline__ void start_copying_lines(char* target, const Side& side, const char* source, int present,
                                                    int lines) {
  const int bits = 32 - __clz(side.line_bytes / kPackBytes - 1);
  const int offset = (threadIdx.x & ((1 << bits) - 1)) * kPackBytes;
  if (offset >= side.line_bytes) return;
#pragma unroll 4
  for (int line = threadIdx.x >> bits; line < lines; line += blockDim.x >> bits) {
    const char* from = source + min(line, present - 1) * side.line_stride + offset;
    start_copy<kPackBytes>(target + line * pitch_of(side) + offset, from, line < present);
  }
}

// The block's way through the chunks of keys, and then those of values.
class Chunks {
 public:
  __device__ __forceinline__ Chunks(const AttentionArguments& at, const char* keys, const char* values)
      : at_(at), keys_(keys), values_(values), count_((at.length + kChunkLines - 1) / kChunkLines) {
    start_copying(0);
  }

  // Calls use(chunk, first, count) for each of the next kind.
  template <class Use>
  __device__ __forceinline__ void visit(Use use) {
#pragma unroll 1
    for (int first = 0; first < at_.length; first += kChunkLines, ++step_) {
      const bool has_next = step_ + 1 < 2 * count_;
      if (at_.has_two_chunks && has_next) start_copying(step_ + 1);
      at_.has_two_chunks&& has_next ? wait_for_copy_groups<1>() : wait_for_copy_groups<0>();
      __syncthreads();
      use(memory_of(step_), first, min(at_.length - first, kChunkLines));
      __syncthreads();
      if (!at_.has_two_chunks && has_next) start_copying(step_ + 1);
    }
  }

 private:
  __device__ __forceinline__ char* memory_of(int step) const {
    return attention_memory + at_.chunks_at + (at_.has_two_chunks ? step % 2 * at_.chunk_bytes : 0);
  }

  __device__ __forceinline__ void start_copying(int step) const {
    const bool is_keys = step < count_;
    const Side& side = is_keys ? at_.keys : at_.values;
    const int first = (is_keys ? step : step - count_) * kChunkLines;
    const int present = min(at_.length - first, kChunkLines);
    start_copying_lines(memory_of(step), side, (is_keys ? keys_ : values_) + first * side.line_stride, present,
                        (present + kWarpSize - 1) / kWarpSize * kWarpSize);
    close_copy_group();
  }

  const AttentionArguments& at_;
  const char* keys_;
  const char* values_;
  int count_;
  int step_ = 0;
};

template <class Products>
__device__ __forceinline__ void attend(const AttentionArguments& at) {
  constexpr int kRows = Products::kRows;
  const int lane = threadIdx.x % kWarpSize;
  const int block_rows = blockDim.x / kWarpSize * kRows;
  const int row_in_block = threadIdx.x / kWarpSize * kRows;
  const unsigned head = blockIdx.x / at.row_blocks;
  const int first_row = blockIdx.x % at.row_blocks * block_rows;
  const int rows = min(at.rows - first_row - row_in_block, kRows);
  const auto lines_of = [&](const Side& side, int first) {
    char* start = side.data + first * side.line_stride;
    unsigned rest = head;
#pragma unroll
    for (int axis = 0; axis < AttentionArguments::kHeadAxes; rest /= at.head_sizes[axis++]) {
      start += rest % at.head_sizes[axis] * side.head_strides[axis];
    }
    return start;
  };
  const char* const queries = lines_of(at.queries, first_row);
  const char* const keys = lines_of(at.keys, 0);
  const char* const values = lines_of(at.values, 0);
  char* const output = lines_of(at.output, first_row + row_in_block);
  char* const shared_queries = attention_memory + at.queries_at;
  const WarpWork work{at, shared_queries + row_in_block * pitch_of(at.queries),
                      attention_memory + row_in_block * at.score_pitch, lane};

  asm volatile("// follow earlier kernels" ::: "memory");
  start_copying_lines(shared_queries, at.queries, queries, min(at.rows - first_row, block_rows), block_rows);
  Chunks chunks(at, keys, values);
  chunks.visit([&](const char* chunk, int first, int count) {
    if (rows > 0) Products{work}.score(chunk, first, count);
  });
  const int own = lane / at.row_threads;
#pragma unroll 1
  for (int row = 0; row < rows; row += kWarpSize / at.row_threads) {
    asm volatile(
        "{ .reg .b32 score_row, score_line; mov.b32 score_row, %0; mov.b32 score_line, %1;\n\t"
        "// weigh the scores\n\t}" ::"r"(head * at.rows + first_row + row_in_block + row + own),
        "r"(shared_address(work.scores + (row + own) * at.score_pitch))
        : "memory");
  }
  Products products{work};
  chunks.visit([&](const char* chunk, int first, int count) {
    if (rows > 0) products.mix(chunk, first, count);
  });
  products.store(output, rows);
}

}  // namespace

// Named after the dtype, a warp's rows, and the most columns of the output over 32.
#define RUNNEL_ATTENTION(name, ...)                                                                                    \
  extern "C" __global__ void __launch_bounds__(kBlockThreads, 2) name(const __grid_constant__ AttentionArguments at) { \
    attend<__VA_ARGS__>(at);                                                                                           \
  }
#define RUNNEL_ATTENTIONS(columns)                                                  \
  RUNNEL_ATTENTION(attend_float_1_##columns, FloatProducts<1, columns>)             \
  RUNNEL_ATTENTION(attend_float_2_##columns, FloatProducts<2, columns>)             \
  RUNNEL_ATTENTION(attend_float_4_##columns, FloatProducts<4, columns>)             \
  RUNNEL_ATTENTION(attend_float_8_##columns, FloatProducts<8, columns>)             \
  RUNNEL_ATTENTION(attend_half_8_##columns, HalfProducts<Half, 8, columns>)         \
  RUNNEL_ATTENTION(attend_half_16_##columns, HalfProducts<Half, 16, columns>)       \
  RUNNEL_ATTENTION(attend_bfloat16_8_##columns, HalfProducts<Bfloat16, 8, columns>) \
  RUNNEL_ATTENTION(attend_bfloat16_16_##columns, HalfProducts<Bfloat16, 16, columns>)
RUNNEL_ATTENTIONS(1)
RUNNEL_ATTENTIONS(2)
RUNNEL_ATTENTIONS(4)

}  // namespace runnel::cuda
