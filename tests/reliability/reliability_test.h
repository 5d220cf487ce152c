// A fixture with a folder of its own, for tests that see the library as its host does.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <sstream>

#include "api/api_test.h"

namespace runnel {

namespace fs = std::filesystem;

inline std::string contents_of(const fs::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

inline void write(const fs::path& path, std::string_view contents) {
  fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << contents;
}

inline testing::AssertionResult fails_with(TF_Code code, const std::vector<std::string>& parts,
                                           const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    bool matches = error.code() == code;
    for (const std::string& part : parts) matches &= contains(error.what(), part);
    return testing::AssertionResult(matches) << "code " << error.code() << ": " << error.what();
  }
  return testing::AssertionFailure() << "it succeeded";
}

class ReliabilityTest : public ApiTest {
 protected:
  ~ReliabilityTest() override { fs::remove_all(scratch); }

  // A copy of one of the models in data/.
  fs::path copy_model(const std::string& name, const fs::path& place) const {
    fs::create_directories(scratch / place);
    fs::copy(fs::path("data") / name, scratch / place, fs::copy_options::recursive);
    return scratch / place;
  }

  Operation text(const std::string& value) { return root.constant(Tensor::of_strings({}, {value})); }
  Operation texts(const std::string& value) { return root.constant(Tensor::of_strings({1}, {value})); }
  // Writes and reads a checkpoint of one float.
  Operation save(const std::string& prefix, TF_Output value) {
    return root.op("SaveV2", {text(prefix), texts("v"), texts(""), Input::list({value})});
  }
  Operation restore(const std::string& prefix) {
    return root.op("RestoreV2", {text(prefix), texts("v"), texts("")}, {{"dtypes", std::vector{TF_FLOAT}}});
  }

  const fs::path scratch = new_folder();

 private:
  static fs::path new_folder() {
    std::string name = testing::TempDir() + "runnel-XXXXXX";
    return fs::canonical(mkdtemp(name.data()) ? name : "");
  }
};

}  // namespace runnel
