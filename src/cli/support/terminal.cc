#include "cli/support/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "cli/support/text.h"

namespace runnel::cli {
namespace {

bool shows_progress() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) && terminal && std::string_view(terminal) != "dumb";
}

// A line that wrapped could not be erased.
int line_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1 : 79;
}

}  // namespace

void print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

void print_line(std::string_view text) {
  print(text);
  print("\n");
}

void note(std::string_view message) {
  std::string text = "runnel: ";
  for (size_t start = 0; start <= message.size();) {
    const std::string_view line = message.substr(start, message.find('\n', start) - start);
    text.append(printable(line)) += '\n';
    start += line.size() + 1;
  }
  std::fflush(stdout);
  std::fputs(text.c_str(), stderr);
}

Progress::Progress(std::string_view activity) {
  if (!shows_progress()) return;
  std::fflush(stdout);
  std::fprintf(stderr, "%.*s", line_width(), (printable(activity) + " ...").c_str());
}

Progress::~Progress() {
  if (shows_progress()) std::fputs("\r\033[K", stderr);
}

}  // namespace runnel::cli
