#include "runtime/sentencepiece_model.h"

#include <dlfcn.h>

#include "base/error.h"
#include "runtime/kernel_operation.h"
#include "runtime/plugins.h"

namespace runnel {
namespace {

// The library may hold an older protobuf of its own, whose calls would reach the process's, so it is opened first with
// its own symbols ahead of the others. The plug-in is not, since it must share the core's malloc.
const Plugin* load_beside_protobuf() {
  dlopen("libsentencepiece.so.0", RTLD_NOW | RTLD_LOCAL | own_symbols_first());
  return load_plugin("librunnel_sentencepiece.so");
}

const Plugin& sentencepiece_plugin() {
  try {
    static const Plugin* const plugin = load_beside_protobuf();
    return *plugin;
  } catch (const Error&) {
    rethrow_with_context("SentencePiece needs a plug-in, which is built where its library is installed");
  }
}

}  // namespace

SentencepieceModel::SentencepieceModel(std::string model, bool strict_determinism)
    : model_(std::move(model)), strict_determinism_(strict_determinism) {
  kernel_for("", "SentencepieceVocabSizeOp", {}, {DType::kInt32});
}

const Operation& SentencepieceModel::kernel_for(const std::string& key, std::string_view op, const Attrs& attrs,
                                                const std::vector<DType>& output_dtypes) {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<Operation>& kernel = kernels_[key];
  if (!kernel) {
    kernel = make_kernel_operation({*sentencepiece_plugin().rows_for(op).front(), Attrs(attrs).set("model", model_),
                                    std::string(op), output_dtypes, nullptr, strict_determinism_});
  }
  return *kernel;
}

}  // namespace runnel
