// Failures travel as `Error` inside a shared object, and become a status at every C boundary.
#pragma once

#include <exception>
#include <string>
#include <utility>

#include "base/text.h"

namespace runnel {

// The values are TF_Code's.
enum class Code : int {
  kOk = 0,
  kCancelled = 1,
  kUnknown = 2,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kNotFound = 5,
  kAlreadyExists = 6,
  kPermissionDenied = 7,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kAborted = 10,
  kOutOfRange = 11,
  kUnimplemented = 12,
  kInternal = 13,
  kUnavailable = 14,
  kDataLoss = 15,
  kUnauthenticated = 16,
};

class Error : public std::exception {
 public:
  Error(Code code, std::string message) : code_(code), message_(std::move(message)) {}

  Code code() const { return code_; }
  const std::string& message() const { return message_; }
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  Code code_;
  std::string message_;
};

[[noreturn, gnu::cold]] void throw_error(Code code, std::initializer_list<TextPiece> pieces);

template <class... Parts>
[[noreturn]] void fail(Code code, const Parts&... parts) {
  throw_error(code, {TextPiece(parts)...});
}

// Fails with INVALID_ARGUMENT. The parts are evaluated even when the condition holds, so keep them cheap.
template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) [[unlikely]] {
    throw_error(Code::kInvalidArgument, {TextPiece(parts)...});
  }
}

struct ErrorView {
  Code code;
  const char* message;  // lives as long as the exception being handled
};

// For catch blocks: describes whatever is being handled, without allocating.
ErrorView current_error() noexcept;

// For catch blocks: throws the handled failure again as "<context>: <message>", with its code.
[[noreturn]] void rethrow_with_context(std::string_view context);

}  // namespace runnel
