// Results go to standard output, and everything else to standard error.
#pragma once

#include <string_view>

namespace runnel::cli {

void print(std::string_view text);
void print_line(std::string_view text = "");

// "runnel: MESSAGE" on standard error, made printable line by line.
void note(std::string_view message);

// Says what is going on while it lives, on one line that it then erases. Silent unless standard error is a terminal.
class Progress {
 public:
  explicit Progress(std::string_view activity);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();
};

}  // namespace runnel::cli
