#include "kernels/cuda/compiled/compiled_attention.h"

#include <algorithm>
#include <bit>

#include "kernels/cuda/compiled/attention_arguments.h"
#include "kernels/cuda/compiled/compiled_kernel.h"
#include "kernels/cuda/compiled/program_text.h"

namespace runnel::cuda {
namespace {

constexpr int kAmpere = 80;
constexpr int64_t kMaxLineElements = 128;
constexpr int64_t kLoadBytes = 16;

struct BlockShape {
  int warp_rows;
  int warps;
  double least_load;  // in blocks for each multiprocessor; with less, a smaller shape is faster
  double most_load;   // and with more, the separate products are, unless a head has no more rows
  int residents = 2;  // the blocks that a busy multiprocessor must have room for
};

constexpr double kAnyLoad = 1e18;
constexpr BlockShape kFloatShapes[] = {{8, 8, 2, kAnyLoad}, {8, 4, 2, kAnyLoad}, {4, 8, 0.6, kAnyLoad},
                                       {4, 4, 0.6, 8},      {2, 4, 0.3, 4},      {1, 4, 0, 4}};
constexpr BlockShape kHalfShapes[] = {{16, 4, 2, kAnyLoad, 3}, {8, 4, 0, kAnyLoad}};

int round_up(int value, int unit) { return (value + unit - 1) / unit * unit; }

// False if its lines cannot be copied in whole packs.
bool describe_side(AttentionArguments::Side& side, const SideLayout& layout, const Dims& scores, int line_axis,
                   const void* data, DType dtype) {
  const auto width = static_cast<int64_t>(element_size(dtype));
  side.data = static_cast<char*>(const_cast<void*>(data)) + layout.offset * width;
  side.line_stride = layout.strides[line_axis] * width;
  side.line_bytes = static_cast<int>(std::min(layout.own_size, kMaxLineElements) * width);
  uint64_t all = reinterpret_cast<uintptr_t>(side.data) | side.line_stride;
  for (int axis = scores.size() - 3, count = 0; axis >= 0; --axis) {
    if (scores[axis] > 1) all |= side.head_strides[count++] = layout.strides[axis] * width;
  }
  const int64_t step = dtype == DType::kFloat ? kLoadBytes : 2 * kLoadBytes;
  return layout.own_stride == 1 && layout.own_size <= kMaxLineElements && side.line_bytes % step == 0 &&
         all % kLoadBytes == 0;
}

bool describe_tensors(AttentionArguments& at, const ScoringForm::Layout& scoring, const MixingForm::Layout& mixing,
                      const AttentionTensors& tensors) {
  const Dims& scores = scoring.scores;
  const int row_axis = scores.size() - 2;
  if (row_axis < 0 || scores.back() > kReductionBlock || scoring.keys.strides[row_axis] != 0 ||
      mixing.factor.strides[row_axis] != 0) {
    return false;
  }
  at.rows = static_cast<int>(scores[row_axis]);
  at.length = static_cast<int>(scores.back());
  std::ranges::fill(at.head_sizes, 1);
  for (int axis = row_axis - 1, count = 0; axis >= 0; --axis) {
    if (scores[axis] == 1) continue;
    if (count == AttentionArguments::kHeadAxes) return false;
    at.head_sizes[count++] = static_cast<unsigned>(scores[axis]);
  }
  return describe_side(at.queries, scoring.queries, scores, row_axis, tensors.queries, tensors.dtype) &&
         describe_side(at.keys, scoring.keys, scores, row_axis + 1, tensors.keys, tensors.dtype) &&
         describe_side(at.values, mixing.factor, scores, row_axis + 1, tensors.values, tensors.dtype) &&
         describe_side(at.output, mixing.output, scores, row_axis, tensors.output, tensors.dtype);
}

// An empty grid if the shape does not suit.
Grid lay_out_block(AttentionArguments& at, const BlockShape& shape, DType dtype, int64_t heads, const Card& card) {
  constexpr int kBankPadding = 8;
  const int block_rows = shape.warp_rows * shape.warps;
  const int columns = round_up(at.length, kWarpSize);
  at.row_blocks = static_cast<int>(ceil_div(at.rows, block_rows));
  const int64_t blocks = heads * at.row_blocks;
  const double load = static_cast<double>(blocks) / card.multiprocessors();
  at.score_pitch = (columns + kBankPadding) * static_cast<int>(element_size(dtype));
  at.queries_at = block_rows * at.score_pitch;
  at.chunks_at = at.queries_at + block_rows * pitch_of(at.queries);
  at.chunk_bytes =
      std::min(columns, AttentionArguments::kChunkLines) * std::max(pitch_of(at.keys), pitch_of(at.values));
  // Where blocks take turns, one's arithmetic hides another's copies, if there is room for both.
  const auto room = static_cast<int>(load <= 1 ? card.shared_bytes() : card.shared_bytes() / shape.residents - 1024);
  at.has_two_chunks = load <= 2 && at.chunks_at + 2 * at.chunk_bytes <= room;
  const int bytes = at.chunks_at + (at.has_two_chunks ? 2 : 1) * at.chunk_bytes;
  const bool is_mostly_idle = shape.least_load > 0 && 2 * at.rows <= block_rows;
  if (bytes > room || is_mostly_idle || load < shape.least_load || (load > shape.most_load && at.row_blocks > 2))
    return {0};
  return {static_cast<unsigned>(blocks), static_cast<unsigned>(shape.warps * kWarpSize), static_cast<size_t>(bytes)};
}

// Lengths within a quarter of each other share a kernel, because each takes long to compile.
ThreadShare share_of_scores(const ProgramForm& form, const TermAddresses& addresses, int warp_rows) {
  constexpr int kMostElements = 32;
  const auto needed = static_cast<unsigned>(ceil_div(form.length(), kWarpSize));
  const int step = std::max(static_cast<int>(std::bit_floor(needed - 1)) / 4, 1);
  const int pieces = round_up(static_cast<int>(needed), step);
  const int pack =
      std::min({warp_rows, 4, static_cast<int>(std::bit_floor(static_cast<unsigned>(kMostElements / pieces)))});
  const int whole_pieces = form.length() == int64_t{pieces} * kWarpSize ? pieces : pieces - step;
  return {pack, pieces, whole_pieces, kWarpSize / pack, 1, !form.comes_in_packs(pack, addresses)};
}

}  // namespace

bool attend_compiled(const KernelContext& context, const ScoringForm::Layout& scoring, const MixingForm::Layout& mixing,
                     const AttentionTensors& tensors, const ProgramForm& form, const TermAddresses& addresses) {
  const Card& card = card_of(context);
  AttentionArguments at{};
  if (card.code_architecture() < kAmpere || !form.has_rows() || !describe_tensors(at, scoring, mixing, tensors))
    return false;
  using Shapes = std::span<const BlockShape>;
  for (const BlockShape& shape : tensors.dtype == DType::kFloat ? Shapes(kFloatShapes) : Shapes(kHalfShapes)) {
    const Grid grid = lay_out_block(at, shape, tensors.dtype, form.count() / at.rows, card);
    if (grid.blocks.x == 0) continue;
    const ThreadShare share = share_of_scores(form, addresses, shape.warp_rows);
    const auto columns = std::bit_ceil(static_cast<uint64_t>(ceil_div(mixing.output.own_size, kWarpSize)));
    const std::string name = cat("attend_", tensors.dtype, '_', shape.warp_rows, '_', columns);
    const CompiledKernel* kernel = CompiledKernel::find(card, name + form.key(share), name.c_str(), [&] {
      return attention_module(name, form, share, card.code_architecture());
    });
    if (!kernel) return false;
    at.program = form.arguments(addresses);
    at.row_threads = share.row_threads;
    kernel->launch(card, grid, &at);
    return true;
  }
  return false;
}

}  // namespace runnel::cuda
