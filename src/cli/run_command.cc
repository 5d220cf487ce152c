#include "run_command.h"

#include <cctype>
#include <cstdio>
#include <filesystem>
#include <set>

#include "files.h"
#include "npy.h"
#include "tensor_text.h"

namespace runnel::cli {
namespace {

// A model chooses its outputs' names, so none may lead out of the directory or overwrite another's file.
std::string file_name(std::string name, std::set<std::string>& taken) {
  for (char& c : name) {
    if (!std::isalnum(static_cast<unsigned char>(c)) && c != '-' && c != '.') c = '_';
  }
  while (!taken.insert(name).second) name += '_';
  return name + ".npy";
}

void create_directory(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) throw std::system_error(error, "cannot create the directory '" + path + "'");
}

}  // namespace

void run_command(const RunOptions& options) {
  const CallableModel model = load_model(options.model);
  const std::vector<Feed> feeds = make_feeds(model, options.inputs);
  const bool saves = !options.save_directory.empty();
  if (saves) create_directory(options.save_directory);

  std::vector<TF_Output> fetches;
  for (const Port& output : model.outputs) fetches.push_back(output.output);
  const std::vector<Tensor> values = model.session.run(feeds, fetches);

  std::set<std::string> file_names;
  for (size_t i = 0; i < values.size(); ++i) {
    const Port result{model.outputs[i].name, fetches[i], values[i].dtype(), values[i].shape()};
    if (saves) {
      const std::string path = std::filesystem::path(options.save_directory) / file_name(result.name, file_names);
      write_file(path, encode_npy(values[i]));
      std::printf("%s -> %s\n", result.description().c_str(), path.c_str());
    } else {
      std::printf("%s\n%s", result.description().c_str(), tensor_text(values[i], options.print_all).c_str());
    }
  }
}

}  // namespace runnel::cli
