"""MTCNN's networks in the process that owns the GPU, for all of its workers."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from stream_detector.arrays import Floats, Pixels
from stream_detector.errors import Code, UploadError
from stream_detector.faces.offload import SIDES_PX
from stream_detector.model.mtcnn import load_mtcnn
from stream_detector.runtime.gpu import Graphs, Lanes

BATCH = 128
TOLERANCE = 0.02
"""In confidences, and in fractions of a face. A GPU's convolutions round to ten bits."""


class DeviceNetworks:
    """Any thread may call it. Raises ArithmeticError if a network disagrees with eager float32 on the probes."""

    def __init__(self, device: str, probes: Pixels, lanes: int) -> None:
        self._runs: dict[str, Callable[[Pixels], Floats]] = {}
        references = load_mtcnn()
        for name, network in load_mtcnn().items():
            side_px = SIDES_PX[name]
            self._runs[name] = (
                Lanes(Graphs(partial(_joined, network.to(device)), side_px, BATCH) for _ in range(lanes))
                if device == "cuda"
                else partial(_eager, network)
            )
            squares = np.stack([cv2.resize(probe, (side_px, side_px)) for probe in probes])
            difference = np.abs(self._runs[name](squares) - _eager(references[name], squares)).max()
            if not difference <= TOLERANCE:
                raise ArithmeticError(f"{name} differs from eager float32 by {difference:.3g}")

    def __call__(self, name: str, squares: Pixels) -> Floats:
        """An answer that is no number would pass for "no face", and the upload would be allowed."""
        try:
            batches = np.split(squares, range(BATCH, len(squares), BATCH))
            return np.asarray_chkfinite(np.concatenate([self._runs[name](batch) for batch in batches]))
        except Exception as error:
            message = f"the face network {name} failed: {type(error).__name__}: {error}"
            raise UploadError(Code.MODEL_FAILED, message, retryable=True) from error


def _joined(network: nn.Module, squares: Tensor) -> Tensor:
    return torch.cat(network(squares), 1)


def _eager(network: nn.Module, squares: Pixels) -> Floats:
    return _joined(network, torch.tensor(squares)).numpy()
