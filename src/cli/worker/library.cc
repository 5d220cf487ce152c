#include "cli/worker/library.h"

#include <dlfcn.h>

#include <stdexcept>

namespace runnel::cli {
namespace {

void* load(const std::string& path) {
  // Its symbols would answer the calls that the wanted library makes to itself.
  if (dlsym(RTLD_DEFAULT, "TF_Version")) throw std::runtime_error("a libtensorflow is preloaded; unset LD_PRELOAD");
  void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (!handle) throw std::runtime_error(dlerror());
  return handle;
}

}  // namespace

Library::Library(const std::string& path) : handle_(load(path)) {}

void* Library::find(const char* name, bool is_required) const {
  void* function = dlsym(handle_, name);
  if (!function && is_required) throw std::runtime_error(std::string("it is no libtensorflow: it lacks ") + name);
  return function;
}

void Library::check() const {
  if (TF_GetCode(status()) != TF_OK) throw Error(TF_GetCode(status()), TF_Message(status()));
}

std::string Library::name() const {
  return RN_Version ? std::string("Runnel ") + RN_Version() : std::string("TensorFlow ") + TF_Version();
}

Library::Tensor Library::to_tensor(const PlainTensor& plain) const {
  const size_t size = plain.bytes.size() + plain.strings.size() * sizeof(TF_TString);
  Tensor tensor(TF_AllocateTensor(plain.dtype, plain.shape.data(), static_cast<int>(plain.shape.size()), size),
                TF_DeleteTensor);
  if (!tensor) throw std::runtime_error("there is no memory for an input");
  plain.bytes.copy(static_cast<char*>(TF_TensorData(tensor.get())), plain.bytes.size());
  auto* view = static_cast<TF_TString*>(TF_TensorData(tensor.get()));
  for (const std::string& text : plain.strings) {
    TF_TString_Init(view);
    TF_TString_AssignView(view++, text.data(), text.size());
  }
  return tensor;
}

PlainTensor Library::to_plain(const TF_Tensor* tensor) const {
  std::vector<int64_t> shape;
  for (int axis = 0; axis < TF_NumDims(tensor); ++axis) shape.push_back(TF_Dim(tensor, axis));
  const TF_DataType dtype = TF_TensorType(tensor);
  return PlainTensor::copy_of(dtype, std::move(shape), TF_TensorData(tensor), TF_DataTypeSize(dtype));
}

}  // namespace runnel::cli
