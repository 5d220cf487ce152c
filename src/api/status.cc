#include <cerrno>
#include <map>
#include <system_error>

#include "api/guard.h"

using namespace runnel;
using namespace runnel::api;

struct TSL_Status {
  TF_Code code = TF_OK;
  std::string message;
  std::map<std::string, std::string> payloads;
};

namespace {

TF_Code code_of_errno(int number) {
  struct Row {
    TF_Code code;
    int numbers[12];  // padded with zeros
  };
  static constexpr Row kRows[] = {
      {TF_CANCELLED, {ECANCELED}},
      {TF_INVALID_ARGUMENT, {EINVAL, ENAMETOOLONG, E2BIG, EDOM, EFAULT, EILSEQ, ENOTSOCK, ENOTTY, ESPIPE}},
      {TF_DEADLINE_EXCEEDED, {ETIMEDOUT, ETIME}},
      {TF_NOT_FOUND, {ENOENT, ENODEV, ENXIO, ESRCH}},
      {TF_ALREADY_EXISTS, {EEXIST, EADDRNOTAVAIL, EALREADY}},
      {TF_PERMISSION_DENIED, {EPERM, EACCES, EROFS}},
      {TF_RESOURCE_EXHAUSTED, {ENOSPC, EDQUOT, EMFILE, EMLINK, ENFILE, ENOBUFS, ENOMEM, EUSERS}},
      {TF_FAILED_PRECONDITION,
       {ENOTEMPTY, EISDIR, ENOTDIR, EADDRINUSE, EBADF, EBUSY, ECHILD, ENOTCONN, EPIPE, ETXTBSY}},
      {TF_ABORTED, {EDEADLK, ESTALE}},
      {TF_OUT_OF_RANGE, {EFBIG, EOVERFLOW, ERANGE}},
      {TF_UNIMPLEMENTED, {ENOSYS, ENOTSUP, EAFNOSUPPORT, EPROTONOSUPPORT, EXDEV}},
      {TF_UNAVAILABLE,
       {EAGAIN, ECONNREFUSED, ECONNABORTED, ECONNRESET, EINTR, EHOSTDOWN, EHOSTUNREACH, ENETDOWN, ENETRESET,
        ENETUNREACH, ENOLCK, ENOLINK}},
  };
  if (number == 0) return TF_OK;
  for (const Row& row : kRows) {
    for (const int candidate : row.numbers) {
      if (candidate == number) return row.code;
    }
  }
  return TF_UNKNOWN;
}

}  // namespace

void runnel::api::set_ok(TF_Status* status) noexcept {
  if (status && status->code != TF_OK) TF_SetStatus(status, TF_OK, nullptr);
}

void runnel::api::set_current_error(TF_Status* status) noexcept {
  const ErrorView error = current_error();
  TF_SetStatus(status, static_cast<TF_Code>(error.code), error.message);
}

TF_Status* TF_NewStatus() { return new (std::nothrow) TF_Status; }

void TF_DeleteStatus(TF_Status* s) { delete s; }

TF_Code TF_GetCode(const TF_Status* s) { return s ? s->code : TF_INVALID_ARGUMENT; }

const char* TF_Message(const TF_Status* s) { return s ? s->message.c_str() : "the status is null"; }

void TF_SetStatus(TF_Status* s, TF_Code code, const char* msg) {
  if (!s) return;
  s->code = code;
  try {
    s->message = code != TF_OK && msg ? msg : "";
  } catch (const std::bad_alloc&) {
    s->message.clear();  // the code alone must do
  }
  s->payloads.clear();
}

void TF_SetStatusFromIOError(TF_Status* s, int error_code, const char* context) {
  guarded(s, [&] {
    const std::string message = cat(context ? context : "", "; ", std::generic_category().message(error_code));
    TF_SetStatus(s, code_of_errno(error_code), message.c_str());
  });
}

void TF_SetPayload(TF_Status* s, const char* key, const char* value) {
  if (s && s->code != TF_OK && key && value) guarded(nullptr, [&] { s->payloads[key] = value; });
}

void TF_ForEachPayload(const TF_Status* s, TF_PayloadVisitor visitor, void* capture) {
  if (!s || !visitor) return;
  for (const auto& [key, value] : s->payloads) visitor(key.c_str(), value.c_str(), capture);
}
