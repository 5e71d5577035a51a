"""OpenVINO, for the face networks everywhere and for the ensemble on a CPU."""

import sys
import threading
import warnings
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

# OpenVINO reports its own import to an analytics service unless this package is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import numpy as np
import openvino as ov

from stream_detector.arrays import Floats, Pixels

if TYPE_CHECKING:
    from torch import nn

VERSION: str = ov.get_version()


@cache
def _core() -> ov.Core:
    return ov.Core()


def has_bfloat16() -> bool:
    return "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def convert(module: "nn.Module", shape: Sequence[int], target: Path) -> None:
    """Write a module that takes RGB bytes of this shape, where -1 is any size."""
    import torch

    example = torch.zeros([32 if side < 0 else side for side in shape], dtype=torch.uint8)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        model = ov.convert_model(module, example_input=example, input=[(ov.PartialShape(list(shape)), ov.Type.u8)])
    ov.save_model(model, target, compress_to_fp16=False)


class Network:
    """A converted module. Up to `lanes` threads can call it at once, each on one core."""

    def __init__(self, path: Path, precision: str = "float32", lanes: int = 1) -> None:
        config = {
            "INFERENCE_PRECISION_HINT": {"float32": "f32", "bfloat16": "bf16"}[precision],
            "NUM_STREAMS": lanes,
            "INFERENCE_NUM_THREADS": lanes,
            "ENABLE_CPU_PINNING": False,
            "CPU_RUNTIME_CACHE_CAPACITY": 512,
        }
        self._model = _core().compile_model(path, "CPU", config)
        self._local = threading.local()

    def __call__(self, pixels: Pixels) -> list[Floats]:
        if not hasattr(self._local, "request"):
            self._local.request = self._model.create_infer_request()
        request = self._local.request
        # Out of memory, OpenVINO can raise nothing and hand back its last answers. So those are spoilt first.
        for tensor in request.output_tensors:
            tensor.data.flat[:1] = np.nan
        answers = list(request.infer([pixels], share_inputs=True).values())
        if not all(answer.size and not np.isnan(answer.flat[0]) for answer in answers):
            raise MemoryError("OpenVINO gave no answer")
        return answers
