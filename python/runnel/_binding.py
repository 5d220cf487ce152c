"""Keeps the extension's calls away from TensorFlow. This must be imported before `_native` is.

TensorFlow 2.19 makes its symbols global, the C API's and its protobuf's too, so whatever is loaded later calls those.
"""

import ctypes
import importlib.util
import os

if hasattr(ctypes.CDLL(None), "TF_NewStatus") and (_spec := importlib.util.find_spec("runnel._native")):
    ctypes.CDLL(_spec.origin, os.RTLD_DEEPBIND)
