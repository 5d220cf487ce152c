#include "cli/support/files.h"

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace runnel::cli {
namespace {

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Closer>;

[[noreturn]] void fail(const char* action, const std::string& path) {
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), std::string("cannot ") + action + " '" + path + "'");
}

}  // namespace

std::string read_file(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) fail("read", path);
  std::string contents;
  char block[1 << 16];
  while (const size_t size = std::fread(block, 1, sizeof block, file.get())) contents.append(block, size);
  if (std::ferror(file.get())) fail("read", path);
  return contents;
}

void write_file(const std::string& path, std::string_view contents) {
  File file(std::fopen(path.c_str(), "wb"));
  if (!file || std::fwrite(contents.data(), 1, contents.size(), file.get()) != contents.size()) fail("write", path);
  if (std::fclose(file.release()) != 0) fail("write", path);
}

}  // namespace runnel::cli
