// Notes which kernels a session runs, and where.
#pragma once

#include <map>
#include <string>

#include "runtime/program.h"
#include "runtime/step_observer.h"

namespace runnel::test {

class StepLog final : public StepObserver {
 public:
  StepLog() : StepObserver(false) {}

  mutable std::string ops;  // each followed by a space
  mutable std::map<std::string, bool> is_on_card;

 private:
  void observe(const StepReport& report) const override {
    ops += report.step.op + " ";
    is_on_card[report.step.op] = report.step.device != nullptr;
  }
};

}  // namespace runnel::test
