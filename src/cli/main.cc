// The `runnel` command's syntax. Each subcommand is a struct of options and a function in a file of its own; CLI11,
// which is slow to compile, stays here.
#include <CLI/CLI.hpp>
#include <cstdio>

#include "run_command.h"
#include "selfcheck_command.h"
#include "usage_error.h"

namespace {

using namespace runnel::cli;

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;

constexpr const char* kRunExamples = R"(Inputs that you do not give are random, and the same for the same seed.

Examples:
  runnel run my_model                                  try a SavedModel on random inputs
  runnel run my_model -i image=cat.npy --save out      write out/NAME.npy for each output
  runnel run my_model --shape image=8,224,224,3        choose the sizes of a random input
  runnel run frozen.pb -i input=x.npy -o logits:0      name a GraphDef's tensors)";

// An option that may be repeated, with one value each time, so that it never swallows MODEL.
void add_repeated(CLI::App& command, const char* names, std::vector<std::string>& values, const char* type,
                  const char* help) {
  command.add_option(names, values, help)->type_name(type)->allow_extra_args(false);
}

void add_model_options(CLI::App& command, ModelOptions& options) {
  command.add_option("MODEL", options.path, "A SavedModel directory, or a GraphDef file (binary or text)")
      ->type_name("PATH")
      ->required();
  command
      .add_option("-s,--signature", options.signature,
                  "The signature to call (default: serving_default, or the only one)")
      ->type_name("NAME");
  add_repeated(command, "-t,--tag", options.tags, "TAG", "A tag of the SavedModel's graph (default: serve)");
  add_repeated(command, "-o,--output", options.outputs, "NAME", "An output to compute (default: all)");
  command.add_option("-j,--threads", options.threads, "The most threads to use (default: all available)")
      ->check(CLI::Range(1, 4096).description(""))
      ->type_name("N");
}

void add_input_options(CLI::App& command, InputOptions& options) {
  add_repeated(command, "-i,--input", options.files, "NAME=FILE",
               "Read an input from a .npy file; a model's only input needs no NAME=");
  add_repeated(command, "--shape", options.shapes, "NAME=D,D,...",
               "The shape of a random input (default: 1 for each open size)");
  command.add_option("--seed", options.seed, "The seed of random inputs (default: 0)")->type_name("N");
}

void add_run_command(CLI::App& app) {
  const auto options = std::make_shared<RunOptions>();
  CLI::App& command = *app.add_subcommand("run", "Run a model once, and print or save its outputs");
  add_model_options(command, options->model);
  add_input_options(command, options->inputs);
  command
      .add_option("--save", options->save_directory, "Write each output to DIR/NAME.npy instead of printing its values")
      ->type_name("DIR");
  command.add_flag("--all", options->print_all, "Print every value of large outputs");
  command.footer(kRunExamples);
  command.callback([options] { run_command(*options); });
}

void add_selfcheck_command(CLI::App& app) {
  const auto options = std::make_shared<SelfcheckOptions>();
  CLI::App& command = *app.add_subcommand("selfcheck", "Check that this installation computes the right bits");
  command.add_flag("--json", options->as_json, "Print the report as one JSON object");
  command.callback([options] { selfcheck_command(*options); });
}

std::string version_text() {
  const runnel::Status status;
  const char* target = RN_CpuTarget(status.get());
  return std::string("runnel ") + RN_Version() + " (TensorFlow C API " + TF_Version() +
         "; CPU kernels: " + (target ? target : TF_Message(status.get())) + ")";
}

int complain(const char* message, int exit_code) {
  std::fprintf(stderr, "runnel: %s\n", message);
  if (exit_code == kExitUsage) std::fputs("Run 'runnel --help' or 'runnel COMMAND --help' for usage.\n", stderr);
  return exit_code;
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Runs TensorFlow models, with the same bits on every run and machine.", "runnel");
  app.set_version_flag("--version", version_text, "Print the version and the CPU kernels in use");
  app.footer(
      "Example:\n  runnel run my_model -i image=cat.npy\n\nExit status: 0 on success, 1 on failure, 2 for a mistake in "
      "the command line.");
  add_run_command(app);
  add_selfcheck_command(app);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw UsageError("name a command, such as 'run'");
  } catch (const CLI::Success& request) {
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    return complain(error.what(), kExitUsage);
  } catch (const UsageError& error) {
    return complain(error.what(), kExitUsage);
  } catch (const std::exception& error) {
    return complain(error.what(), kExitFailure);
  }
  return std::fflush(stdout) == 0 && !std::ferror(stdout) ? 0 : complain("cannot write the output", kExitFailure);
}
