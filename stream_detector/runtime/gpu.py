"""Networks on a GPU, replayed as CUDA graphs. The ensemble is a TensorRT engine or the torch module."""

import queue
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
from torch import Tensor

from stream_detector.arrays import Floats, Pixels
from stream_detector.model.bundle import Bundle
from stream_detector.model.ensemble import load_ensemble
from stream_detector.runtime import cache


class Graphs:
    """A CUDA graph replays fixed shapes, so each batch is padded to the next of a few sizes."""

    def __init__(self, forward: Callable[[Tensor], Tensor], size_px: int, max_batch: int) -> None:
        self._forward = forward  # The graphs point into its memory.
        self._staged = torch.zeros(max_batch, size_px, size_px, 3, dtype=torch.uint8, pin_memory=True)
        self._crops = self._staged.cuda()
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor]] = {}
        self._stream = torch.cuda.Stream()
        self._done = torch.cuda.Event(blocking=True)  # Waiting would otherwise spin on a core that could decode.
        torch.cuda.synchronize()
        for batch in sorted({max(1, max_batch // divisor) for divisor in (1, 2, 4, 16)}):
            with torch.cuda.stream(self._stream):
                # Kernels are chosen and memory is taken on the first calls, which a capture forbids.
                for _ in range(3):
                    forward(self._crops[:batch])
            self._stream.synchronize()
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=self._stream):
                self._graphs[batch] = graph, forward(self._crops[:batch])

    def __call__(self, crops: Pixels) -> Floats:
        count = len(crops)
        graph, logits = next(captured for batch, captured in self._graphs.items() if batch >= count)
        self._staged.numpy()[:count] = crops
        with torch.cuda.stream(self._stream):
            self._crops[:count].copy_(self._staged[:count], non_blocking=True)
            graph.replay()
            self._done.record()
            self._done.synchronize()
            return logits[:count].cpu().numpy()


class Lanes:
    """Each has its own stream and buffers, so one batch is copied in while another is scored."""

    def __init__(self, lanes: Iterable[Graphs]) -> None:
        self._free: queue.SimpleQueue[Graphs] = queue.SimpleQueue()
        for lane in lanes:
            self._free.put(lane)

    def __call__(self, crops: Pixels) -> Floats:
        lane = self._free.get()
        try:
            return lane(crops)
        finally:
            self._free.put(lane)


def load(backend: str, precision: str, bundle: Bundle, cache_dir: Path, max_batch: int, lanes: int) -> Lanes:
    dtype, size_px = getattr(torch, precision), bundle.manifest.crop.size_px
    if backend == "cuda":
        module = load_ensemble(bundle).to("cuda", dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return Lanes(Graphs(module, size_px, max_batch) for _ in range(lanes))

    from stream_detector.runtime import trt

    def build(folder: Path) -> None:
        (folder / "engine").write_bytes(trt.build(load_ensemble(bundle).cuda(), dtype, size_px, max_batch))

    key = bundle.digest, precision, max_batch, torch.cuda.get_device_name(), trt.VERSIONS
    engine = (cache.ensure(cache.entry(cache_dir, "tensorrt", *key), build) / "engine").read_bytes()
    return Lanes(Graphs(trt.Runner(engine, dtype), size_px, max_batch) for _ in range(lanes))
