/* The 24-byte string that string tensors hold. Programs compile this layout into themselves, so it never changes. */
#ifndef TENSORFLOW_CORE_PLATFORM_CTSTRING_INTERNAL_H_
#define TENSORFLOW_CORE_PLATFORM_CTSTRING_INTERNAL_H_

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Runnel needs a little-endian CPU"
#endif

/* Every form starts with its size times four, plus one of these. */
typedef enum TF_TString_Type {
  TF_TSTR_SMALL = 0,  /* the text is inside the struct */
  TF_TSTR_LARGE = 1,  /* the text is in malloc memory that the string owns */
  TF_TSTR_OFFSET = 2, /* the text lies at a distance from the struct */
  TF_TSTR_VIEW = 3,   /* the text is borrowed */
  TF_TSTR_TYPE_MASK = 3
} TF_TString_Type;

enum { TF_TString_SmallCapacity = 22 };

typedef struct TF_TString_Small {
  uint8_t size;
  char str[TF_TString_SmallCapacity + 1];
} TF_TString_Small;

typedef struct TF_TString_Large {
  size_t size;
  size_t cap; /* without the terminator */
  char* ptr;
} TF_TString_Large;

typedef struct TF_TString_Offset {
  uint32_t size;
  uint32_t offset;
  uint32_t count;
} TF_TString_Offset;

typedef struct TF_TString_View {
  size_t size;
  const char* ptr;
} TF_TString_View;

typedef struct TF_TString_Raw {
  uint8_t raw[24];
} TF_TString_Raw;

typedef struct TF_TString {
  union {
    TF_TString_Small smll;
    TF_TString_Large large;
    TF_TString_Offset offset;
    TF_TString_View view;
    TF_TString_Raw raw;
  } u;
} TF_TString;

static inline TF_TString_Type TF_TString_GetType(const TF_TString* str) {
  return (TF_TString_Type)(str->u.raw.raw[0] & TF_TSTR_TYPE_MASK);
}

static inline size_t TF_TString_GetSize(const TF_TString* str) {
  const TF_TString_Type type = TF_TString_GetType(str);
  if (type == TF_TSTR_SMALL) return str->u.smll.size / 4U;
  return (type == TF_TSTR_OFFSET ? str->u.offset.size : str->u.view.size) / 4U;
}

/* How long the text can grow in place. 0 if the string does not own it. */
static inline size_t TF_TString_GetCapacity(const TF_TString* str) {
  const TF_TString_Type type = TF_TString_GetType(str);
  if (type == TF_TSTR_SMALL) return TF_TString_SmallCapacity;
  return type == TF_TSTR_LARGE ? str->u.large.cap : 0;
}

static inline const char* TF_TString_GetDataPointer(const TF_TString* str) {
  const TF_TString_Type type = TF_TString_GetType(str);
  if (type == TF_TSTR_SMALL) return str->u.smll.str;
  if (type == TF_TSTR_OFFSET) return (const char*)str + str->u.offset.offset;
  return type == TF_TSTR_LARGE ? str->u.large.ptr : str->u.view.ptr;
}

/* Makes raw memory an empty string. */
static inline void TF_TString_Init(TF_TString* str) { memset(str, 0, sizeof *str); }

/* Frees the text that the string owns, and then leaves it empty. */
static inline void TF_TString_Dealloc(TF_TString* str) {
  if (TF_TString_GetType(str) != TF_TSTR_LARGE) return;
  free(str->u.large.ptr);
  TF_TString_Init(str);
}

/* Not for callers. Builds a string of `size` bytes with room for `capacity`, which starts with `kept` bytes of `text`,
 * and puts it in the place of `str`. `text` may point into `str`. Returns null, changing nothing, if memory is short.
 */
static inline char* TF_TString_Rebuild_(TF_TString* str, const char* text, size_t kept, size_t size, size_t capacity) {
  TF_TString fresh;
  char* target = fresh.u.smll.str;
  TF_TString_Init(&fresh);
  if (capacity > TF_TString_SmallCapacity) {
    if (capacity > SIZE_MAX / 4) return NULL;
    fresh.u.large.size = size * 4 + TF_TSTR_LARGE;
    fresh.u.large.cap = capacity | 15U;
    fresh.u.large.ptr = target = (char*)malloc(fresh.u.large.cap + 1);
    if (!target) return NULL;
  } else {
    fresh.u.smll.size = (uint8_t)(size * 4);
  }
  if (kept) memcpy(target, text, kept);
  target[size] = '\0';
  TF_TString_Dealloc(str);
  *str = fresh;
  return capacity > TF_TString_SmallCapacity ? str->u.large.ptr : str->u.smll.str;
}

/* Keeps the text up to the new size, and returns it, now owned and writable. Null if memory is short. */
static inline char* TF_TString_ResizeUninitialized(TF_TString* str, size_t new_size) {
  const size_t size = TF_TString_GetSize(str);
  if (TF_TString_GetType(str) == TF_TSTR_LARGE && new_size > TF_TString_SmallCapacity && new_size <= str->u.large.cap) {
    str->u.large.size = new_size * 4 + TF_TSTR_LARGE;
    str->u.large.ptr[new_size] = '\0';
    return str->u.large.ptr;
  }
  return TF_TString_Rebuild_(str, TF_TString_GetDataPointer(str), size < new_size ? size : new_size, new_size,
                             new_size);
}

/* The same, with any new bytes set to `c`. */
static inline char* TF_TString_Resize(TF_TString* str, size_t new_size, char c) {
  const size_t size = TF_TString_GetSize(str);
  char* text = TF_TString_ResizeUninitialized(str, new_size);
  if (text && new_size > size) memset(text + size, c, new_size - size);
  return text;
}

/* Copies the text first if the string does not own it. */
static inline char* TF_TString_GetMutableDataPointer(TF_TString* str) {
  if (TF_TString_GetType(str) == TF_TSTR_LARGE) return str->u.large.ptr;
  return TF_TString_ResizeUninitialized(str, TF_TString_GetSize(str));
}

static inline void TF_TString_Reserve(TF_TString* str, size_t new_cap) {
  const size_t size = TF_TString_GetSize(str);
  if (new_cap <= TF_TString_SmallCapacity || new_cap <= TF_TString_GetCapacity(str)) return;
  TF_TString_Rebuild_(str, TF_TString_GetDataPointer(str), size, size, new_cap > size ? new_cap : size);
}

/* At least doubles the capacity when it grows, so that repeated appending takes linear time. */
static inline void TF_TString_ReserveAmortized(TF_TString* str, size_t new_cap) {
  const size_t capacity = TF_TString_GetCapacity(str);
  if (new_cap > capacity) TF_TString_Reserve(str, new_cap > 2 * capacity ? new_cap : 2 * capacity);
}

/* `src` must not point into `dst`. */
static inline void TF_TString_AppendN(TF_TString* dst, const char* src, size_t size) {
  const size_t old_size = TF_TString_GetSize(dst);
  char* text;
  if (size == 0) return;
  TF_TString_ReserveAmortized(dst, old_size + size);
  text = TF_TString_ResizeUninitialized(dst, old_size + size);
  if (text) memcpy(text + old_size, src, size);
}

static inline void TF_TString_Append(TF_TString* dst, const TF_TString* src) {
  TF_TString_AppendN(dst, TF_TString_GetDataPointer(src), TF_TString_GetSize(src));
}

static inline void TF_TString_Copy(TF_TString* dst, const char* src, size_t size) {
  TF_TString_Rebuild_(dst, src, size, size, size);
}

/* Borrows `src`, which must outlive `dst`. */
static inline void TF_TString_AssignView(TF_TString* dst, const char* src, size_t size) {
  TF_TString_Dealloc(dst);
  dst->u.view.size = size * 4 + TF_TSTR_VIEW;
  dst->u.view.ptr = src;
}

/* Copies text that `src` owns, and borrows text that it does not. */
static inline void TF_TString_Assign(TF_TString* dst, const TF_TString* src) {
  if (dst == src) return;
  if (TF_TString_GetCapacity(src) > 0) {
    TF_TString_Copy(dst, TF_TString_GetDataPointer(src), TF_TString_GetSize(src));
  } else {
    TF_TString_AssignView(dst, TF_TString_GetDataPointer(src), TF_TString_GetSize(src));
  }
}

/* The same, but a large string gives up its memory and becomes empty. */
static inline void TF_TString_Move(TF_TString* dst, TF_TString* src) {
  if (dst == src || TF_TString_GetType(src) != TF_TSTR_LARGE) {
    TF_TString_Assign(dst, src);
    return;
  }
  TF_TString_Dealloc(dst);
  *dst = *src;
  TF_TString_Init(src);
}

#endif
