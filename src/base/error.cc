#include "base/error.h"

#include <new>
#include <stdexcept>

namespace runnel {

void throw_error(Code code, std::initializer_list<TextPiece> pieces) { throw Error(code, concatenate(pieces)); }

ErrorView current_error() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return {error.code(), error.what()};
  } catch (const std::bad_alloc&) {
    return {Code::kResourceExhausted, "out of memory"};
  } catch (const std::length_error&) {
    return {Code::kResourceExhausted, "a size is too large to allocate"};
  } catch (const std::exception& error) {
    return {Code::kInternal, error.what()};
  } catch (...) {
    return {Code::kUnknown, "unknown exception"};
  }
}

void rethrow_with_context(std::string_view context) {
  const ErrorView error = current_error();
  fail(error.code, context, ": ", error.message);
}

}  // namespace runnel
