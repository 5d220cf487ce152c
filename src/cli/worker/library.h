// A libtensorflow that is loaded by its path. Its statuses are thrown as runnel::Error.
#pragma once

#include "cli/worker/protocol.h"
#include "runnel/runnel.hpp"

namespace runnel::cli {

// Never unloaded. Each member has the name of the function that it points to.
class Library {
  void* handle_;  // first, since the other members are looked up in it

 public:
  using Tensor = std::unique_ptr<TF_Tensor, void (*)(TF_Tensor*)>;

  explicit Library(const std::string& path);

  std::string name() const;
  Tensor to_tensor(const PlainTensor& plain) const;  // its strings stay those of `plain`
  PlainTensor to_plain(const TF_Tensor* tensor) const;

  // Calls a function whose last argument is a status.
  template <class Function, class... Arguments>
  auto checked(Function function, Arguments... arguments) const {
    if constexpr (std::is_void_v<decltype(function(arguments..., status_.get()))>) {
      function(arguments..., status_.get());
      check();
    } else {
      auto result = function(arguments..., status_.get());
      check();
      return result;
    }
  }

#define RUNNEL_FUNCTION(name, is_required) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>(find(#name, is_required))
  RUNNEL_FUNCTION(TF_Version, true);
  RUNNEL_FUNCTION(TF_NewStatus, true);
  RUNNEL_FUNCTION(TF_DeleteStatus, true);
  RUNNEL_FUNCTION(TF_GetCode, true);
  RUNNEL_FUNCTION(TF_Message, true);
  RUNNEL_FUNCTION(TF_DataTypeSize, true);
  RUNNEL_FUNCTION(TF_AllocateTensor, true);
  RUNNEL_FUNCTION(TF_DeleteTensor, true);
  RUNNEL_FUNCTION(TF_TensorType, true);
  RUNNEL_FUNCTION(TF_NumDims, true);
  RUNNEL_FUNCTION(TF_Dim, true);
  RUNNEL_FUNCTION(TF_TensorData, true);
  RUNNEL_FUNCTION(TF_NewGraph, true);
  RUNNEL_FUNCTION(TF_DeleteGraph, true);
  RUNNEL_FUNCTION(TF_NewImportGraphDefOptions, true);
  RUNNEL_FUNCTION(TF_DeleteImportGraphDefOptions, true);
  RUNNEL_FUNCTION(TF_GraphImportGraphDef, true);
  RUNNEL_FUNCTION(TF_GraphOperationByName, true);
  RUNNEL_FUNCTION(TF_NewSessionOptions, true);
  RUNNEL_FUNCTION(TF_DeleteSessionOptions, true);
  RUNNEL_FUNCTION(TF_SetConfig, true);
  RUNNEL_FUNCTION(TF_NewSession, true);
  RUNNEL_FUNCTION(TF_LoadSessionFromSavedModel, true);
  RUNNEL_FUNCTION(TF_SessionRun, true);
  RUNNEL_FUNCTION(TF_DeleteSession, true);
  // Null unless the library is Runnel.
  RUNNEL_FUNCTION(RN_Version, false);
  RUNNEL_FUNCTION(RN_ConfineFiles, false);
  RUNNEL_FUNCTION(RN_ObserveSteps, false);
#undef RUNNEL_FUNCTION

  TF_Status* status() const { return status_.get(); }

 private:
  void* find(const char* name, bool is_required) const;
  void check() const;

  std::unique_ptr<TF_Status, void (*)(TF_Status*)> status_{TF_NewStatus(), TF_DeleteStatus};
};

}  // namespace runnel::cli
