/* Macros shared by the C API's headers. */
#ifndef TENSORFLOW_C_C_API_MACROS_H_
#define TENSORFLOW_C_C_API_MACROS_H_

#include <stddef.h>

/* Define TF_CAPI_WEAK to link a program that may run without the library. */
#if defined(SWIG) || !defined(__GNUC__)
#define TF_CAPI_EXPORT
#elif defined(TF_CAPI_WEAK)
#define TF_CAPI_EXPORT __attribute__((visibility("default"), weak))
#else
#define TF_CAPI_EXPORT __attribute__((visibility("default")))
#endif

/* Without this, C++ leaves a value past the last enumerator undefined, such as a reference's TF_DataType, 100 + T. */
#if defined(__cplusplus) && __cplusplus >= 201103L && !defined(SWIG)
#define TF_ENUM_BASE : int
#else
#define TF_ENUM_BASE
#endif

#ifndef TF_Bool
#define TF_Bool unsigned char
#endif

#ifndef TF_OFFSET_OF_END
#define TF_OFFSET_OF_END(TYPE, MEMBER) (offsetof(TYPE, MEMBER) + sizeof(((TYPE*)0)->MEMBER))
#endif

#endif
