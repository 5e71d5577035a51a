"""A bundle's face finder, ready to run. MTCNN's networks are converted once, so that workers need no torch."""

from importlib.metadata import version
from pathlib import Path

from stream_detector.faces.cascade import Cascade
from stream_detector.faces.geometry import FaceFinder
from stream_detector.faces.viola_jones import ViolaJones
from stream_detector.model.manifest import Detector
from stream_detector.runtime import cache, cpu

SHAPES = {"pnet": (1, -1, -1, 3), "rnet": (-1, 24, 24, 3), "onet": (-1, 48, 48, 3)}


def prepare_finder(detector: Detector, cache_dir: Path) -> None:
    """Call before starting workers, so that they find everything ready."""
    _ = ViolaJones() if detector == "viola-jones" else _networks(cache_dir)


def _networks(cache_dir: Path) -> Path:
    return cache.ensure(cache.entry(cache_dir, "mtcnn", version("facenet-pytorch"), cpu.VERSION), _convert)


def load_finder(detector: Detector, cache_dir: Path) -> FaceFinder:
    if detector == "viola-jones":
        return ViolaJones()
    folder = _networks(cache_dir)
    return Cascade(*(cpu.Network(folder / f"{name}.xml") for name in SHAPES))


def _convert(folder: Path) -> None:
    from stream_detector.model.mtcnn import load_mtcnn

    for name, network in load_mtcnn().items():
        cpu.convert(network, SHAPES[name], folder / f"{name}.xml")
