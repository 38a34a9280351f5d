"""One timed calibration, in a process of its own: `python calibration_fit.py TOOL MODEL ANSWERS.npy`.

It prints one line of JSON. The peers' environment has no Trilha, so each tool is imported only if asked for.
"""

import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

Fit = Callable[[np.ndarray, str], tuple[list, bool]]


def trilha() -> Fit:
    from models.irt.calibration import calibrate

    def fit(correct: np.ndarray, model: str) -> tuple[list, bool]:
        result = calibrate(correct, model)
        return [result.params.a, result.params.b, result.params.c], result.converged

    return fit


def theta_irt() -> Fit:
    import theta

    def fit(correct: np.ndarray, model: str) -> tuple[list, bool]:
        result = theta.fit(correct, model, n_points=61)
        return [result.a, result.b, result.c], result.converged

    return fit


def pypi_mirt() -> Fit:
    import mirt

    def fit(correct: np.ndarray, model: str) -> tuple[list, bool]:
        result = mirt.fit_mirt(correct, model, n_quadpts=61, compute_standard_errors=False)
        found = result.model.parameters
        guessing = found.get("guessing", np.zeros(correct.shape[1]))
        return [found["discrimination"], found["difficulty"], guessing], result.converged

    return fit


TOOLS = {"trilha": trilha, "theta-irt": theta_irt, "mirt": pypi_mirt}

if __name__ == "__main__":
    tool, model, path = sys.argv[1:]
    fit, correct = TOOLS[tool](), np.load(path)
    started = time.perf_counter()
    params, converged = fit(correct, model)
    rows = np.column_stack(params).tolist()
    seconds = time.perf_counter() - started
    # Not getrusage, whose peak a process inherits from its parent.
    peak_mb = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    print(json.dumps({"seconds": seconds, "peak_mb": peak_mb, "converged": bool(converged), "curves": rows}))
