"""Models in 8 bits, on ONNX Runtime. Only `IS_INSTALLED` may be used where it is not."""

from importlib.util import find_spec

IS_INSTALLED = all(map(find_spec, ("onnx", "onnxruntime")))
