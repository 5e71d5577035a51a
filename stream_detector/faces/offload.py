"""A worker's cascade, with its larger network calls answered by the process that owns the GPU."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stream_detector.arrays import Floats, Pixels
from stream_detector.faces.cascade import Cascade, Network
from stream_detector.faces.pyramid import WINDOW_PX

FaceNetworks = Callable[[str, Pixels], Floats]
"""A network's name and a batch of its squares, to its answers joined along the second axis."""

TILE_STEP_PX, TILE_SHARED_PX = 128, WINDOW_PX - 2
SIDES_PX = {"pnet": TILE_STEP_PX + TILE_SHARED_PX, "rnet": 24, "onet": 48}
"""A CUDA graph takes one shape, so P-Net gets its picture in tiles."""
ANSWERS_START_AT = {"pnet": [4], "rnet": [4], "onet": [4, 14]}
SMALL_BYTES = 10_000
"""One followed face, or five proposals. Those take a core a millisecond, and are half of all calls."""


def offloaded(own: Cascade, networks: FaceNetworks) -> Cascade:
    def answer(name: str, local: Network, pixels: Pixels) -> Sequence[Floats]:
        if pixels.nbytes < SMALL_BYTES:
            return local(pixels)
        joined = _in_tiles(partial(networks, name), pixels[0]) if name == "pnet" else networks(name, pixels)
        return np.split(joined, ANSWERS_START_AT[name], 1)

    return Cascade(**{name: partial(answer, name, getattr(own, name)) for name in SIDES_PX})


def _in_tiles(pnet: Callable[[Pixels], Floats], picture: Pixels) -> Floats:
    """What P-Net answers for the whole picture, whose sides are even."""
    height, width = (side - TILE_SHARED_PX for side in picture.shape[:2])
    padded = np.pad(picture, ((0, -height % TILE_STEP_PX), (0, -width % TILE_STEP_PX), (0, 0)))
    shape = SIDES_PX["pnet"], SIDES_PX["pnet"], 3
    tiles = sliding_window_view(padded, shape)[::TILE_STEP_PX, ::TILE_STEP_PX]
    rows = np.split(pnet(tiles.reshape(-1, *shape)), len(tiles))
    return np.block([list(row) for row in rows])[None, :, : height // 2, : width // 2]
