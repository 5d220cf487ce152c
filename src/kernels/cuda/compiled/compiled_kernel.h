// Kernels that the driver compiles from PTX at run time, and keeps in its cache on disk.
#pragma once

#include <functional>
#include <string>

#include "kernels/cuda/device/driver.h"
#include "kernels/cuda/device/grid.h"

namespace runnel::cuda {

class CompiledKernel {
 public:
  // `module` is called only for a key that this card has not seen. Null if the driver cannot compile, is not to, or
  // has compiled too many. Kernels are never destroyed. Thread-safe.
  static const CompiledKernel* find(const Card& card, const std::string& key, const char* name,
                                    const std::function<std::string()>& module);

  // It takes one argument, and may start early.
  void launch(const Card& card, const Grid& grid, void* argument) const;

 private:
  void compile(const Card& card, const char* name, const std::string& module);

  CUfunction function_ = nullptr;
};

}  // namespace runnel::cuda
