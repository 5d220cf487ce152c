// Splits delimited text into rows and cells.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace runnel::cli {

struct Row {
  size_t line = 0;  // where it starts, from 1
  std::vector<std::string> cells;
  size_t filled = 0;  // the cells up to the last that holds anything, since spreadsheets pad their rows
};

struct Dialect {
  char separator = ',';  // a space stands for any run of spaces and tabs
  bool has_comments = false;
};

// Leaves out blank rows, and the spaces around cells. Throws std::runtime_error for a quote that is never closed.
std::vector<Row> split_rows(std::string_view text, Dialect dialect, size_t most_rows = SIZE_MAX);

}  // namespace runnel::cli
