"""Where torch computes."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

ALL_THREADS = torch.get_num_threads()


def device() -> torch.device:
    """A GPU when there is one. An empty CUDA_VISIBLE_DEVICES keeps the work on the processor."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def one_thread() -> Iterator[None]:
    """For work that runs beside others of its kind, a core each: their pools would only fight."""
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(ALL_THREADS)
