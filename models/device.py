"""Where torch computes."""

import torch


def device() -> torch.device:
    """A GPU when there is one. An empty CUDA_VISIBLE_DEVICES keeps the work on the processor."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
