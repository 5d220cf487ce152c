// Runs the built command, as a user does.
#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#define EXPECT_CONTAINS(text, part) EXPECT_NE((text).find(part), std::string::npos) << (text)

// Each test runs in a directory of its own, where `data` leads to the recorded models.
class CommandTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "runnel_cli_XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    directory = pattern;
    std::filesystem::create_directory_symlink(std::filesystem::absolute("data"), directory / "data");
  }
  void TearDown() override { std::filesystem::remove_all(directory); }

  void write(const std::string& name, const std::string& contents) const {
    std::ofstream(directory / name, std::ios::binary) << contents;
  }
  std::string read(const std::string& name) const {
    std::ostringstream contents;
    contents << std::ifstream(directory / name, std::ios::binary).rdbuf();
    return contents.str();
  }

  // These return the exit status.
  int shell(const std::string& command) {
    const int status = std::system(("cd '" + directory.string() + "' && exec >stdout 2>stderr && " + command).c_str());
    out = read("stdout");
    err = read("stderr");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }
  int runnel(const std::string& arguments) { return shell(variables + " " + built("bin/runnel") + " " + arguments); }

  void expect_output(const std::string& arguments, const std::string& expected) {
    EXPECT_EQ(runnel(arguments), 0) << err;
    EXPECT_EQ(out, expected) << arguments;
  }
  void expect_error(const std::string& arguments, int exit_status, const std::string& part) {
    EXPECT_EQ(runnel(arguments), exit_status) << arguments;
    EXPECT_CONTAINS(err, part);
    EXPECT_EQ(out, "");
  }

  // A path in the build tree, quoted for the shell.
  static std::string built(const char* path) {
    return "'" + (std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / path).string() + "'";
  }

  // Parts of a GraphDef in text form. An attribute is written as "name: value".
  static std::string node(const std::string& name, const std::string& op, const std::vector<std::string>& inputs = {},
                          const std::vector<std::string>& attributes = {}) {
    std::string text = "node { name: '" + name + "' op: '" + op + "'";
    for (const std::string& input : inputs) text += " input: '" + input + "'";
    for (const std::string& attribute : attributes) {
      const size_t colon = attribute.find(':');
      text += " attr { key: '" + attribute.substr(0, colon) + "' value {" + attribute.substr(colon + 1) + " } }";
    }
    return text + " }\n";
  }
  static std::string constant(const std::string& name, const std::string& type, const std::string& contents) {
    return node(name, "Const", {}, {"dtype: type: " + type, "value: tensor { dtype: " + type + " " + contents + " }"});
  }
  // "init" sets a variable to 1, and "add" adds 1 to it.
  static std::string counter_graph() {
    return node("count", "VariableV2", {}, {"dtype: type: DT_FLOAT", "shape: shape {}"}) +
           constant("one", "DT_FLOAT", "float_val: 1") + node("init", "Assign", {"count", "one"}, {kFloat}) +
           node("add", "AssignAdd", {"count", "one"}, {kFloat});
  }
  static constexpr const char* kFloat = "T: type: DT_FLOAT";

  std::filesystem::path directory;
  std::string variables;  // for the command's environment
  std::string out;
  std::string err;
};
