#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "base/error.h"
#include "formats/durable_files.h"

namespace runnel::test {

// A new directory, removed with this object. Its name would go wrong as a glob pattern.
class ScratchDirectory {
 public:
  ScratchDirectory() : root_(unused_name()) { make_directories(root_.path()); }

  const std::string& path() const { return root_.path(); }
  std::string operator/(std::string_view name) const { return cat(path(), '/', name); }

 private:
  static std::string unused_name() {
    std::string name = ::testing::TempDir() + "runnel[1]*XXXXXX";
    if (!mkdtemp(name.data())) fail_on_file("create", name);
    return name;
  }

  TemporaryPath root_;
};

}  // namespace runnel::test
