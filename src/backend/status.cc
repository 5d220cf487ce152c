#include "backend/status.h"

#include <cstdio>

namespace runnel {

void store_current_error(RnStatus* status) noexcept {
  const ErrorView error = current_error();
  status->code = static_cast<int32_t>(error.code);
  std::snprintf(status->message, sizeof status->message, "%s", error.message);
}

}  // namespace runnel
