// Exported forms of the inline string functions.
#include "base/tstring.h"

#include "tensorflow/c/tf_tstring.h"

static_assert(sizeof(TF_TString) == sizeof(runnel::TString));

void TF_StringInit(TF_TString* t) {
  if (t) TF_TString_Init(t);
}

void TF_StringDealloc(TF_TString* tstr) {
  if (tstr) TF_TString_Dealloc(tstr);
}

void TF_StringCopy(TF_TString* dst, const char* src, size_t size) {
  if (dst && (src || size == 0)) TF_TString_Copy(dst, src, size);
}

void TF_StringAssignView(TF_TString* dst, const char* src, size_t size) {
  if (dst && (src || size == 0)) TF_TString_AssignView(dst, src, size);
}

const char* TF_StringGetDataPointer(const TF_TString* tstr) { return tstr ? TF_TString_GetDataPointer(tstr) : nullptr; }

size_t TF_StringGetSize(const TF_TString* tstr) { return tstr ? TF_TString_GetSize(tstr) : 0; }

size_t TF_StringGetCapacity(const TF_TString* str) { return str ? TF_TString_GetCapacity(str) : 0; }

TF_TString_Type TF_StringGetType(const TF_TString* str) { return str ? TF_TString_GetType(str) : TF_TSTR_SMALL; }
