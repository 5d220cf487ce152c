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
  // Nanoseconds, fitted to an H100's times on the layers of common networks.
  float alone;    // for each term of a multiprocessor's first block
  float crowded;  // for each term of its further blocks
  float fixed;    // for each block
};

inline constexpr TileShape kFloatTiles[] = {
    {128, 128, 8, 8, 16, 2, 2, 113, 103, 4000},  //
    {128, 64, 8, 8, 16, 2, 3, 74, 52, 2200},     //
    {128, 32, 8, 4, 16, 3, 4, 54, 28.5, 1330},   //
    {64, 64, 8, 4, 16, 4, 4, 44, 28, 1250},      //
    {64, 32, 4, 4, 16, 4, 4, 32, 15, 730},       //
    {32, 32, 2, 4, 32, 4, 4, 20, 8.5, 700},      //
    {16, 32, 1, 4, 64, 3, 4, 11.8, 5.8, 1200},
};
// Its times are estimates.
inline constexpr TileShape kDoubleTile = {64, 64, 4, 4, 8, 3, 2, 80, 60, 2000};

}  // namespace runnel::cuda
