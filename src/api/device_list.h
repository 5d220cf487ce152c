#pragma once

#include <vector>

#include "planner/engine.h"

struct TF_DeviceList {
  std::vector<runnel::DeviceDescription> devices;
};
