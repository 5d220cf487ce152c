// The sizes in which the tiled kernel is compiled.
#pragma once

namespace runnel::cuda {

struct TileShape {
  constexpr int threads() const { return rows / thread_rows * (columns / thread_columns); }

  int rows;
  int columns;
  int thread_rows;
  int thread_columns;
  int depth;   // the terms of one step
  int stages;  // the steps that shared memory holds
  int resident_blocks;
  // Nanoseconds for each term, as measured on an H100: of a block that has a multiprocessor to itself, and of each
  // block when there are many.
  float alone;
  float crowded;
};

inline constexpr TileShape kFloatTiles[] = {
    {128, 128, 8, 8, 16, 2, 2, 115, 100}, {128, 64, 8, 8, 16, 2, 3, 65, 51}, {64, 64, 8, 4, 16, 4, 4, 36, 29},
    {64, 32, 4, 4, 16, 4, 4, 22, 17},     {16, 32, 1, 4, 64, 3, 4, 9, 8},
};
inline constexpr TileShape kDoubleTile = {64, 64, 4, 4, 8, 3, 2, 80, 60};

}  // namespace runnel::cuda
