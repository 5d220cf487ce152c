"""Beside libraries whose symbols are global, as TensorFlow's are, and an allocator other than libc's."""

import os
import shutil
import subprocess
import unittest
from unittest import mock

from support import Case, node, placeholder

COMPILER = shutil.which("cc") or shutil.which("gcc")

# One of each library's that a run with a regular expression calls, and the one by which TensorFlow is known.
TENSORFLOWS = (
    "TF_NewStatus",
    "TF_NumDims",
    "_ZN3re23RE2D1Ev",
    "_ZN6google8protobuf10TextFormat6ParserC1Ev",
    "_ZN10tensorflow10OpRegistry6GlobalEv",
)

# Its blocks and libc's cannot be given to each other's free.
ALLOCATOR = """
#include <stdlib.h>
#include <string.h>
void *__libc_memalign(size_t, size_t), __libc_free(void*);
struct Header { size_t size; void* start; struct Header* self; };
void* memalign(size_t alignment, size_t size) {
  if (alignment < 32) alignment = 32;
  char* start = __libc_memalign(alignment, alignment + size);
  if (!start) return NULL;
  struct Header* header = (struct Header*)(start + alignment) - 1;
  *header = (struct Header){size, start, header};
  return header + 1;
}
void free(void* block) {
  if (!block) return;
  struct Header* header = (struct Header*)block - 1;
  if (header->self != header) abort();
  __libc_free(header->start);
}
void* malloc(size_t size) { return memalign(0, size); }
void* aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }
int posix_memalign(void** block, size_t alignment, size_t size) { return !(*block = memalign(alignment, size)); }
void* calloc(size_t count, size_t size) { return memset(malloc(count * size), 0, count * size); }
void* realloc(void* block, size_t size) {
  void* fresh = malloc(size);
  const size_t kept = block ? ((struct Header*)block - 1)->size : 0;
  memcpy(fresh, block, kept < size ? kept : size);
  free(block);
  return fresh;
}
"""

# The result is long enough for the plug-in to allocate it, and the core to free it.
SCRIPT = """
import ctypes, os, sys
{}
ctypes.CDLL(sys.argv[2], os.RTLD_GLOBAL)
import runnel
print(runnel.load(sys.argv[1])(x=["ab" * 20])["y"])
"""
REPLACE = placeholder("x", "STRING") + node("y", "StaticRegexReplace", ["x"], pattern='s: "b+"', rewrite='s: "c"')


@unittest.skipUnless(COMPILER, "there is no C compiler")
class GlobalSymbols(Case):
    def library(self, name, source):
        path = self.folder / name
        command = [COMPILER, "-shared", "-fPIC", "-fno-builtin", "-x", "c", "-", "-o", path]
        subprocess.run(command, input=source, text=True, check=True)
        return path

    def expect_own_calls_in_either_order(self, **environment):
        traps = "".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in TENSORFLOWS)
        arguments = self.graph_file(REPLACE), self.library("tensorflow.so", traps)
        for first in ("", "import runnel"):
            with self.subTest(first=first), mock.patch.dict(os.environ, environment):
                self.assertEqual(self.run_script(SCRIPT.format(first), *arguments), f"[b'{'ac' * 20}']\n")

    def test_tensorflows_are_not_called(self):
        self.expect_own_calls_in_either_order()

    def test_a_preloaded_allocator_still_serves_everything(self):
        self.expect_own_calls_in_either_order(LD_PRELOAD=str(self.library("allocator.so", ALLOCATOR)))
