"""An ONNX graph that is written an operator at a time. Exporting a module would take a minute."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnx import helper
from torch import Tensor

Operand = str | Tensor  # a value's name, or a constant

_OPSETS = {"": 21, "com.microsoft": 1}
_MOST_INLINE = 8  # numbers: shapes and axes must be in the graph, but it cannot hold 2 GB


class Graph:
    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._inputs: list[Any] = []
        self._constants: dict[str, np.ndarray] = {}

    def input(self, name: str, dtype: type = np.float32) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, _type(dtype), None))
        return name

    def op(self, kind: str, *operands: Operand, name: str = "", **attributes: Any) -> str:
        """kind: an operator, with its domain before a dot if it is not a standard one."""
        return self._add(kind, operands, [name or f"{len(self._nodes)}"], attributes)[0]

    def split(self, value: str, sizes: Sequence[int]) -> list[str]:
        names = [f"{len(self._nodes)}.{part}" for part in range(len(sizes))]
        return self._add("Split", [value, torch.tensor(sizes)], names, {"axis": 1})

    def reshape(self, value: str, *shape: int) -> str:
        return self.op("Reshape", value, torch.tensor(shape))

    def session(self, outputs: Sequence[str], threads: int = 0) -> Any:
        """threads: by default as many as PyTorch has."""
        stored = {name: own for name, own in self._constants.items() if own.size > _MOST_INLINE}
        declared = [_declared(*each, each[0] in stored) for each in self._constants.items()]
        ends = [helper.make_tensor_value_info(name, _type(np.float32), None) for name in outputs]
        model = helper.make_model(
            helper.make_graph(self._nodes, "model", self._inputs, ends, declared),
            opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
            ir_version=10,
        )
        return _session(model.SerializeToString(), stored, threads or torch.get_num_threads())

    def _add(
        self, kind: str, operands: Sequence[Operand], names: list[str], attributes: dict[str, Any]
    ) -> list[str]:
        domain, _, kind = kind.rpartition(".")
        inputs = [each if isinstance(each, str) else self._constant(each) for each in operands]
        self._nodes.append(helper.make_node(kind, inputs, names, domain=domain, **attributes))
        return names

    def _constant(self, value: Tensor) -> str:
        value = value.detach().float() if value.is_floating_point() else value
        self._constants[name := f"constant {len(self._constants)}"] = value.contiguous().numpy()
        return name


def _type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _declared(name: str, value: np.ndarray, is_outside: bool) -> Any:
    if not is_outside:
        return helper.make_tensor(name, _type(value.dtype), value.shape, value.tobytes(), raw=True)
    tensor = helper.TensorProto(name=name, data_type=_type(value.dtype), dims=value.shape)
    tensor.data_location = tensor.EXTERNAL
    tensor.external_data.add(key="location", value="memory")
    return tensor


def _session(model: bytes, constants: Mapping[str, np.ndarray], threads: int) -> Any:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_pattern = False  # shapes change at every step
    options.add_session_config_entry("session.force_spinning_stop", "1")  # torch needs the cores
    values = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, constants.values()))
    options.add_external_initializers(list(constants), values)
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
