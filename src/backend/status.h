// Turns exceptions into RnStatus and back, at the plug-in boundary.
#pragma once

#include "backend/abi.h"
#include "base/error.h"

namespace runnel {

// For catch blocks.
void store_current_error(RnStatus* status) noexcept;

// Runs `body`, and returns its result, or a zero value with the status set if it threw.
template <class Body>
auto guarded(RnStatus* status, Body&& body) noexcept -> decltype(body()) {
  try {
    return body();
  } catch (...) {
    store_current_error(status);
    return decltype(body())();
  }
}

// An OK status to pass across the boundary. The message is left uninitialised because this is made for every step.
struct BoundaryStatus : RnStatus {
  BoundaryStatus() { code = 0; }

  void throw_if_failed() const {
    if (code != 0) fail(static_cast<Code>(code), static_cast<const char*>(message));
  }
};

}  // namespace runnel
