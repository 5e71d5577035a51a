"""MTCNN's three networks, as modules that take RGB bytes."""

from facenet_pytorch import ONet, PNet, RNet
from torch import nn

from stream_detector.model.layers import Normalise


def load_mtcnn() -> dict[str, nn.Module]:
    normalise = Normalise(mean=[127.5 / 255] * 3, std=[128 / 255] * 3)
    networks = {"pnet": PNet(), "rnet": RNet(), "onet": ONet()}
    return {name: nn.Sequential(normalise, network).eval().requires_grad_(False) for name, network in networks.items()}
