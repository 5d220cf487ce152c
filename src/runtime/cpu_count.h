#pragma once

#include <string>

namespace runnel {

// How many threads this process can keep busy: its CPU affinity, capped by its control groups' quotas.
int usable_cpu_count();

// The lowest CPU quota, rounded up, on the control groups listed in `membership_file` and on their ancestors, which
// are mounted under `mount`. 0 if there is none.
int cgroup_cpu_limit(const std::string& membership_file, const std::string& mount);

}  // namespace runnel
