"""Chooses the fastest way to run a bundle that agrees with eager float32."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import joblib
import numpy as np

from stream_detector.arrays import Floats, Pixels
from stream_detector.errors import SetupError
from stream_detector.faces.offload import FaceNetworks
from stream_detector.model.bundle import Bundle
from stream_detector.runtime import cache, cpu
from stream_detector.settings import Runtime

log = logging.getLogger(__name__)

Run = Callable[[Pixels], Floats]
"""Crops to logits, (crops, 1 + members): the fused one, then each member's."""

TOLERANCE = 0.25
"""In logits near the decision, where it moves a score by at most 0.06. Rounding stays far below; a fault does not."""
GPU_BATCH, GPU_LANES = 128, 2
GPU_BACKENDS = ("tensorrt", "cuda")
GPU_FACES = "cuda-faces"
PROBES = Path(__file__).with_name("probes.jpg")
"""A strip of faces from public-domain photographs. Noise would not exercise the network as faces do."""


@dataclass(frozen=True)
class Engine:
    run: Run
    backend: str
    precision: str
    batch: int
    lanes: int
    """How many threads may call `run` at once."""
    disagreement: float
    """The largest difference from eager float32 on the probes, in logits."""
    rejected: dict[str, str]
    """Faster back ends that could not be used, each with the reason."""
    face_networks: FaceNetworks | None = None
    """On the GPU. Without them, each worker runs its own."""


def usable_cores(runtime: Runtime) -> int:
    return runtime.cores or joblib.cpu_count()


def load_engine(bundle: Bundle, runtime: Runtime) -> Engine:
    probes = probe_crops(bundle)
    expected = _eager_answers(bundle, probes, runtime.cache_dir)
    rejected: dict[str, str] = {}
    for backend, precision in _candidates(runtime):
        lanes = {"openvino": usable_cores(runtime), "eager": 1}.get(backend, GPU_LANES)
        # On a CPU, one crop a core is as fast as a batch, and a score never depends on what it was batched with.
        batch = {"openvino": 1, "eager": 16}.get(backend, GPU_BATCH)
        try:
            run = _load(backend, precision, bundle, runtime.cache_dir, lanes)
            answers = np.concatenate([run(probes[start : start + batch]) for start in range(0, len(probes), batch)])
            difference = _checked(answers[:, 1:], expected[:, 1:])
            engine = Engine(run, backend, precision, batch, lanes, difference, rejected)
            shares_gpu = backend in GPU_BACKENDS and runtime.faces_device == "auto"
            return with_face_networks(engine, probes) if shares_gpu and bundle.manifest.detector == "mtcnn" else engine
        except SetupError:
            raise
        except Exception as error:
            rejected[backend] = f"{type(error).__name__}: {error}"
            log.warning("%s in %s is not used: %s", backend, precision, rejected[backend])
    raise SetupError(f"no back end can run {bundle.id}: " + "; ".join(f"{k}: {v}" for k, v in rejected.items()))


def with_face_networks(engine: Engine, probes: Pixels, device: str = "cuda") -> Engine:
    from stream_detector.runtime.faces import DeviceNetworks

    try:
        return replace(engine, face_networks=DeviceNetworks(device, probes, GPU_LANES))
    except Exception as error:
        log.warning("faces are found without the GPU: %s", reason := f"{type(error).__name__}: {error}")
        return replace(engine, rejected=engine.rejected | {GPU_FACES: reason})


def crops_per_s(engine: Engine, crops: Pixels, seconds: float = 1) -> float:
    """With full batches in every lane."""
    batch = np.resize(crops, (engine.batch, *crops.shape[1:]))

    def lane(_: int) -> float:
        started, count = time.monotonic(), 0
        while time.monotonic() - started < seconds:
            count += len(engine.run(batch))
        return count / (time.monotonic() - started)

    with ThreadPoolExecutor(engine.lanes) as threads:
        return sum(threads.map(lane, range(engine.lanes)))


def probe_crops(bundle: Bundle) -> Pixels:
    strip = cv2.imdecode(np.fromfile(PROBES, np.uint8), cv2.IMREAD_COLOR_RGB)
    size = (bundle.manifest.crop.size_px,) * 2
    return np.stack([cv2.resize(crop, size) for crop in np.split(strip, strip.shape[1] // len(strip), axis=1)])


def _checked(answers: Floats, expected: Floats) -> float:
    """Members are compared, since a vote may flip on any rounding. Large logits may differ in proportion."""
    difference = np.abs(answers - expected)
    if not (difference <= TOLERANCE * np.maximum(1, np.abs(expected) / 2)).all():
        raise ArithmeticError(f"its logits differ from eager float32 by {difference.max():.3g}")
    return float(difference.max())


def _candidates(runtime: Runtime) -> list[tuple[str, str]]:
    """Fastest first. With a GPU, none is on the CPU: a node that was sized for a GPU would fall behind unseen."""
    asked = runtime.device == "cuda" or runtime.backend in GPU_BACKENDS
    allowed = runtime.device != "cpu" and runtime.backend in ("auto", *GPU_BACKENDS)
    if asked and not allowed:
        raise SetupError(f"the {runtime.backend} back end does not run on the device {runtime.device}")
    if allowed and has_gpu():
        order = [("tensorrt", "float16"), ("cuda", "float16"), ("tensorrt", "float32"), ("cuda", "float32")]
    elif asked:
        raise SetupError("a GPU was asked for, and torch finds no CUDA device")
    else:
        order = [("openvino", "bfloat16")] * cpu.has_bfloat16() + [("openvino", "float32"), ("eager", "float32")]
    return [(b, p) for b, p in order if runtime.backend in ("auto", b) and runtime.precision in ("auto", p)]


def has_gpu_driver() -> bool:
    return any(Path(device).exists() for device in ("/dev/nvidiactl", "/dev/dxg"))


def has_gpu() -> bool:
    """The device files are looked for first, so that a warm start on a CPU does not import torch."""
    if not has_gpu_driver():
        return False
    import torch

    return torch.cuda.is_available()


def _load(backend: str, precision: str, bundle: Bundle, cache_dir: Path, lanes: int) -> Run:
    if backend in GPU_BACKENDS:
        from stream_detector.runtime import gpu

        return gpu.load(backend, precision, bundle, cache_dir, GPU_BATCH, lanes)
    if backend == "eager":
        return _eager(bundle)

    def convert(folder: Path) -> None:
        from stream_detector.model.ensemble import load_ensemble

        size = bundle.manifest.crop.size_px
        cpu.convert(load_ensemble(bundle), (1, size, size, 3), folder / "ensemble.xml")

    folder = cache.ensure(cache.entry(cache_dir, "openvino", bundle.digest, cpu.VERSION), convert)
    network = cpu.Network(folder / "ensemble.xml", precision, lanes)
    return lambda crops: network(crops)[0]


def _eager(bundle: Bundle) -> Run:
    import torch

    from stream_detector.model.ensemble import load_ensemble

    ensemble = load_ensemble(bundle)
    return lambda crops: ensemble(torch.from_numpy(crops)).numpy()


def _eager_answers(bundle: Bundle, probes: Pixels, cache_dir: Path) -> Floats:
    """Stored, so that later starts can check an engine without torch."""
    entry = cache.entry(cache_dir, "answers", bundle.digest, probes.tobytes())
    folder = cache.ensure(entry, lambda folder: np.save(folder / "eager.npy", _eager(bundle)(probes)))
    answers = np.load(folder / "eager.npy")
    if not np.isfinite(answers).all():
        raise SetupError(f"the bundle {bundle.id} gives scores that are not numbers")
    return answers
