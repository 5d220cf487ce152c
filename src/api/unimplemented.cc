// What Runnel leaves out on purpose: the distributed server, and libraries built against TensorFlow's C++ internals.
#include "api/guard.h"
#include "tensorflow/c/c_api_experimental.h"

namespace {

void refuse_server(TF_Status* status) {
  TF_SetStatus(status, TF_UNIMPLEMENTED, "Runnel has no distributed runtime: sessions run in this process only");
}

void refuse_library(const char* filename, TF_Status* status) {
  runnel::api::guarded(status, [&] {
    runnel::fail(runnel::Code::kUnimplemented, "cannot load '", runnel::api::text_of(filename, "the library's name"),
                 "': such libraries are built against TensorFlow's C++ internals, which Runnel does not have");
  });
}

}  // namespace

TF_Library* TF_LoadLibrary(const char* library_filename, TF_Status* status) {
  refuse_library(library_filename, status);
  return nullptr;
}

TF_Library* TF_LoadPluggableDeviceLibrary(const char* library_filename, TF_Status* status) {
  return TF_LoadLibrary(library_filename, status);
}

void TF_RegisterFilesystemPlugin(const char* plugin_filename, TF_Status* status) {
  refuse_library(plugin_filename, status);
}

TF_Buffer TF_GetOpList(TF_Library* /*lib_handle*/) { return {}; }

void TF_DeleteLibraryHandle(TF_Library* /*lib_handle*/) {}

void TF_DeletePluggableDeviceLibraryHandle(TF_Library* /*lib_handle*/) {}

TF_Server* TF_NewServer(const void* /*proto*/, size_t /*proto_len*/, TF_Status* status) {
  refuse_server(status);
  return nullptr;
}

void TF_ServerStart(TF_Server* /*server*/, TF_Status* status) { refuse_server(status); }

void TF_ServerStop(TF_Server* /*server*/, TF_Status* status) { refuse_server(status); }

void TF_ServerJoin(TF_Server* /*server*/, TF_Status* status) { refuse_server(status); }

const char* TF_ServerTarget(TF_Server* /*server*/) { return ""; }

void TF_DeleteServer(TF_Server* /*server*/) {}

void TFE_ContextSetServerDef(TFE_Context* /*ctx*/, int /*keep_alive_secs*/, const void* /*proto*/, size_t /*proto_len*/,
                             TF_Status* status) {
  refuse_server(status);
}
