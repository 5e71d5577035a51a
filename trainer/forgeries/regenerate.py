"""Redraws real crops with a neural decoder, once, for pseudo-fakes in the manner of today's tools."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch

from trainer.crops import Crops, Entry
from trainer.forgeries.filters import to_pixels
from trainer.hardware import autocast, best_device

KIND = "regenerated"
AUTOENCODER = "stabilityai/sd-vae-ft-mse"
SIDES_PX = (64, 80, 80, 96, 128)
"""The less room the decoder has, the more of the face it must invent."""


@torch.inference_mode()
def regenerate(crops: Crops, entries: list[Entry], autoencoder: str = AUTOENCODER) -> Iterator[Entry]:
    """Redraws each entry's first crop, unless that has been done."""
    from diffusers import AutoencoderKL
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True
    device = best_device()
    model = AutoencoderKL.from_pretrained(autoencoder, use_safetensors=True)
    model = model.eval().to(device, memory_format=torch.channels_last)
    with autocast(device):
        for entry in entries:
            if not crops.file(entry.key, KIND).exists():
                crop, landmarks = crops.read(entry.key, 0)
                side = SIDES_PX[int(entry.key, 16) % len(SIDES_PX)]
                small = torch.from_numpy(cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA))
                latent = model.encode(small[None].to(device).permute(0, 3, 1, 2) / 127.5 - 1).latent_dist.mean
                decoded = (model.decode(latent).sample[0].permute(1, 2, 0).float().cpu().numpy() + 1) * 127.5
                decoded = cv2.resize(np.ascontiguousarray(decoded), crop.shape[:2], interpolation=cv2.INTER_CUBIC)
                crops.write(entry.key, to_pixels(decoded)[None], landmarks[None], KIND)
            yield entry
