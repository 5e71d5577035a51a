"""Draws a real face with a pseudo-fake of it."""

import numpy as np
from numpy.random import Generator

from stream_detector.arrays import Floats, Pixels
from trainer.crops import Crops, Entry
from trainer.forgeries import forge
from trainer.forgeries.damage import damaged
from trainer.forgeries.regenerate import KIND

REGENERATED_SHARE, SWAP_SHARE, GRAFT_SHARE = 0.25, 0.25, 0.2
DONORS_TRIED, DONORS_USED = 64, 3
MIN_DIFFERENCE = 2.0
"""A fake that differs less from its real, in grey levels inside the mask, would teach only noise."""


def usefulness(entries: list[Entry]) -> Floats:
    """A forgery of a blur cannot be seen, and masks fit profiles badly, so those faces are drawn less."""
    detail_rank = np.argsort(np.argsort([entry.detail for entry in entries], kind="stable")) / len(entries)
    return (0.12 + detail_rank) * np.where(np.abs([entry.yaw for entry in entries]) < 0.12, 1, 0.25)


class Pairs:
    def __init__(self, crops: Crops, entries: list[Entry], chances: Floats) -> None:
        """`chances` says how often each entry should be drawn; 0 for one that is no real face of this bag."""
        self._crops, self._entries = crops, entries
        chances = chances * usefulness(entries)
        self._any = np.cumsum(chances)
        self._regenerated = np.cumsum(chances * [crops.file(entry.key, KIND).exists() for entry in entries])
        self._yaws = np.array([entry.yaw for entry in entries])

    def draw(self, severity: float, rng: Generator) -> tuple[int, Pixels, Pixels, Floats]:
        """The entry's index, the real, the fake, and the mask of what was changed."""
        for _ in range(4):
            index, forgery = self._forge(rng)
            real, fake, mask = damaged(forgery, severity, rng)
            if np.abs(forgery.fake - forgery.real).sum() > 3 * MIN_DIFFERENCE * forgery.mask.sum():
                break
        return index, real, fake, mask

    def _forge(self, rng: Generator) -> tuple[int, forge.Forgery]:
        if self._regenerated[-1] and rng.random() < REGENERATED_SHARE:
            index = pick(self._regenerated, 1, rng)[0]
            key = self._entries[index].key
            face = forge.Portrait(*self._crops.read(key, 0))
            return index, forge.regenerated(face, self._crops.read(key, 0, KIND)[0], rng)
        index, *others = pick(self._any, 1 + DONORS_TRIED, rng)
        face = self._portrait(index, rng)
        donors = [other for other in others if other != index]
        if not donors or (lot := rng.random()) >= SWAP_SHARE + GRAFT_SHARE:
            return index, forge.self_blend(face, rng)
        alike = sorted(donors, key=lambda donor: abs(self._yaws[donor] - self._yaws[index]))[:DONORS_USED]
        if lot < GRAFT_SHARE:
            return index, forge.graft(face, self._portrait(alike[0], rng), rng)
        return index, forge.swap(face, [self._portrait(donor, rng) for donor in alike], rng)

    def _portrait(self, index: int, rng: Generator) -> forge.Portrait:
        entry = self._entries[index]
        return forge.Portrait(*self._crops.read(entry.key, int(rng.integers(entry.count))))


def pick(cumulative_chances: Floats, count: int, rng: Generator) -> list[int]:
    return np.searchsorted(cumulative_chances, rng.random(count) * cumulative_chances[-1], "right").tolist()
