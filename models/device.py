"""Where torch computes."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

ALL_THREADS = torch.get_num_threads()


def device() -> torch.device:
    """A GPU when there is one. An empty CUDA_VISIBLE_DEVICES keeps the work on the processor."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_fast_bfloat16(where: torch.device | None = None) -> bool:
    if (where or device()).type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def tensor(array: np.ndarray, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.tensor(np.ascontiguousarray(array), dtype=dtype, device=device())


def array(values: Tensor) -> np.ndarray:
    return values.cpu().numpy()


@contextmanager
def one_thread() -> Iterator[None]:
    """For work that runs beside others of its kind, a core each: their pools would only fight."""
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(ALL_THREADS)
