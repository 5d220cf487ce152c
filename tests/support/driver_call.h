// Calls NVIDIA's driver by name, since the tests are built without its headers.
#pragma once

#include <dlfcn.h>

namespace runnel::test {

template <class... Arguments>
int call_driver(const char* name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name))(arguments...);
}

}  // namespace runnel::test
