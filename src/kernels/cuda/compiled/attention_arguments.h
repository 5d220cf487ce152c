// What the kernels of attention.ptx.cu take.
#pragma once

#include "kernels/cuda/compiled/program_arguments.h"

namespace runnel::cuda {

struct AttentionArguments {
  static constexpr int kHeadAxes = 3;
  // Keys, and then values, pass through shared memory so many at a time.
  static constexpr int kChunkLines = 128;

  // For each head, lines of neighbouring elements. All numbers count bytes, and are multiples of 16.
  struct Side {
    char* data;
    int64_t head_strides[kHeadAxes];  // innermost first
    int64_t line_stride;
    int line_bytes;
  };

  ProgramArguments program;  // the compiled code expects these first
  Side queries;
  Side keys;
  Side values;
  Side output;
  unsigned head_sizes[kHeadAxes];
  int rows;
  int length;       // of a row of scores
  int row_blocks;   // for each head
  int row_threads;  // see ThreadShare
  // Shared memory has the block's scores, its queries, and then one chunk or two.
  int score_pitch;  // in bytes; scores and weights have the tensors' dtype
  int queries_at;
  int chunks_at;
  int chunk_bytes;
  bool has_two_chunks;
};

// In shared memory. The padding spreads the lines over the banks.
constexpr int pitch_of(const AttentionArguments::Side& side) { return side.line_bytes + 16; }

}  // namespace runnel::cuda
