#include "formats/saved_model_directory.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "formats/durable_files.h"

namespace runnel {
namespace {

// What describes one model, and so must not outlast it.
constexpr std::string_view kModelEntries[] = {"saved_model.pb", "saved_model.pbtxt", "variables", "assets",
                                              "fingerprint.pb", "keras_metadata.pb", "debug"};

// From a name under assets/ to the file that it copies.
using AssetFiles = std::map<std::string, std::string>;

void add_asset_files(const std::string& name, const std::string& source, const FileAccess& access, AssetFiles& files) {
  if (!is_directory(source)) {
    access.check_read(source);
    files[name] = source;
    return;
  }
  for (const std::string& entry : directory_entries(source))
    add_asset_files(cat(name, '/', entry), cat(source, '/', entry), access, files);
}

AssetFiles asset_files(std::span<const Asset> assets, const FileAccess& access) {
  AssetFiles files;
  for (const Asset& asset : assets) {
    require(!asset.filename.empty() && cat('/', asset.filename, '/').find("/../") == std::string::npos, "the asset '",
            asset.filename, "' would lie outside assets/");
    add_asset_files(asset.filename, asset.path, access, files);
  }
  return files;
}

bool holds(const std::string& path, std::string_view contents) {
  return path_exists(path) && RegularFile(path).read_all() == contents;
}

bool holds_model(const std::string& directory, std::string_view model, const AssetFiles& assets) {
  return holds(model_file_path(directory), model) && std::ranges::all_of(assets, [&](const auto& asset) {
           return holds(asset_path(directory, asset.first), RegularFile(asset.second).read_all());
         });
}

void write_variables(const std::string& directory, std::vector<SavedTensor> variables) {
  if (!variables.empty()) write_checkpoint(variables_prefix(directory), std::move(variables));
}

// The graph comes last: until it is there, the directory holds no model.
void write_new_model(const std::string& directory, std::string_view model, const AssetFiles& assets,
                     std::vector<SavedTensor> variables) {
  for (const auto& [name, source] : assets) {
    const std::string path = asset_path(directory, name);
    make_directories(parent_directory(path));
    replace_file(path, RegularFile(source).read_all());
  }
  write_variables(directory, std::move(variables));
  replace_file(model_file_path(directory), model);
}

}  // namespace

void write_saved_model(const std::string& directory, std::string_view model, std::span<const Asset> assets,
                       std::vector<SavedTensor> variables, const FileAccess& asset_access) {
  require(!directory.empty() && directory.find('\0') == std::string::npos, "a model needs a directory to be saved in");
  const AssetFiles files = asset_files(assets, asset_access);
  const std::string target = resolved_path(directory);
  const std::string model_path = model_file_path(target);
  const WriteLock lock(model_path);
  if (!path_exists(model_path) && !path_exists(model_path + "txt")) {
    write_new_model(target, model, files, std::move(variables));
  } else if (holds_model(target, model, files)) {
    write_variables(target, std::move(variables));
  } else {
    // A new graph and its variables must appear together, which takes a new directory. The lock's file is among
    // those linked into it, so the lock stays held.
    const TemporaryPath staged(target + ".runnel-new");
    make_directories(staged.path());
    for (const std::string& entry : directory_entries(target)) {
      if (std::ranges::count(kModelEntries, entry) == 0)
        link_tree(cat(target, '/', entry), cat(staged.path(), '/', entry));
    }
    write_new_model(staged.path(), model, files, std::move(variables));
    exchange_directories(staged.path(), target);
  }
}

}  // namespace runnel
