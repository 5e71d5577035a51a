"""Batches as a pure function of the seed and the step, so that a resumed run sees what an unbroken one would."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from torch import Tensor, from_numpy
from torch.utils.data import Dataset

from stream_detector.arrays import Floats, Pixels
from stream_detector.errors import SetupError
from trainer import augmentation
from trainer.crops import Crops, Entry
from trainer.forgeries.pairs import Pairs, pick
from trainer.recipe import Recipe

CHANGES = {"plain": augmentation.plain, "light": augmentation.light}
WORST_DAMAGE = 0.8
"""Each pair draws its severity from 0 up to this. If all are badly damaged, only gross forgeries are learnt."""


class Batch(NamedTuple):
    crops: Tensor
    labels: Tensor
    """1 for a fake."""
    weights: Tensor
    """(crops, members): how much each crop counts for each member."""
    masks: Tensor
    """Which pixels were forged; -1 where that is not known."""


class Example(NamedTuple):
    entry: int
    crop: Pixels
    label: float
    mask: Floats


class Batches(Dataset[Batch]):
    """Members that share stages share batches too, and weigh each crop by how often it is in their own bag."""

    def __init__(
        self,
        crops: Crops,
        entries: list[Entry],
        bags: Floats,
        recipe: Recipe,
        seed: list[int],
        ramp_steps: int = 0,
        augment: bool = True,
    ) -> None:
        self._crops, self._entries, self._seed, self._ramp_steps = crops, entries, seed, ramp_steps
        self._size, self._augmentation = recipe.training.batch, recipe.training.augmentation if augment else "none"
        self._fake = np.array([entry.item.label == "fake" for entry in entries])
        forging = recipe.training.augmentation == "pseudo-fakes" and (augment or not self._fake.any())
        if self._fake.all() or not (forging or self._fake.any()):
            raise SetupError("both reals and fakes are needed, in training and in validation; add more groups")
        if recipe.bagging.balance and self._fake.any():
            bags = bags / np.where(self._fake, bags @ self._fake[:, None], bags @ ~self._fake[:, None])
        bags = bags / bags.sum(1, keepdims=True)
        chances = bags.mean(0)
        self._cumulative = np.cumsum(chances)
        self._weights = (bags / np.where(chances, chances, 1)).T.astype(np.float32)
        self._pairs = Pairs(crops, entries, chances * ~self._fake) if forging else None

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([*self._seed, step])
        examples = self._forged(step, rng)
        examples += [self._labelled(index, rng) for index in pick(self._cumulative, self._size - len(examples), rng)]
        entries, crops, labels, masks = (np.stack(column) for column in zip(*examples, strict=True))
        if self._augmentation == "cutmix" and rng.random() < 0.5:
            crops, labels = augmentation.cutmix(crops, labels, rng)
        return Batch(*map(from_numpy, (crops, labels.astype(np.float32), self._weights[entries], masks)))

    def _forged(self, step: int, rng: Generator) -> list[Example]:
        """Half the batch if there are real fakes too. Heavy damage from the start stalls learning, so it grows."""
        if not self._pairs:
            return []
        worst = WORST_DAMAGE * (min(1, 0.3 + 0.7 * step / self._ramp_steps) if self._ramp_steps else 1)
        examples = []
        for _ in range(self._size // (4 if self._fake.any() else 2)):
            index, real, fake, mask = self._pairs.draw(rng.uniform(0, worst), rng)
            examples += [Example(index, real, 0, np.zeros_like(mask)), Example(index, fake, 1, mask)]
        return examples

    def _labelled(self, index: int, rng: Generator) -> Example:
        entry = self._entries[index]
        crop = self._crops.read(entry.key, int(rng.integers(entry.count)))[0]
        if self._augmentation in CHANGES:
            crop = CHANGES[self._augmentation](crop, rng)
        return Example(index, crop, float(self._fake[index]), np.full(crop.shape[:2], -1, np.float32))
