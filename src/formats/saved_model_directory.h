// Writes the files of a SavedModel, so that a kill or a failure leaves either the old model or the new one.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/checkpoint_writer.h"
#include "formats/file_access.h"
#include "formats/saved_model.h"

namespace runnel {

// `model` is the contents of saved_model.pb. Files in the directory that are no part of a model are kept.
void write_saved_model(const std::string& directory, std::string_view model, std::span<const Asset> assets,
                       std::vector<SavedTensor> variables, const FileAccess& asset_access = {});

}  // namespace runnel
