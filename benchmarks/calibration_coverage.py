"""How often 95% intervals hold the true 3PL parameters, on answers simulated from real ENEM curves.

.venv/bin/python benchmarks/calibration_coverage.py ITENS_PROVA_2018.csv 451 459
"""

import sys
from pathlib import Path

import numpy as np
from calibration import booklet_curves

from models.irt.calibration import calibrate

STUDENTS, REPEATS = 5000, 20

if __name__ == "__main__":
    for booklet in sys.argv[2:]:
        truth, rng = booklet_curves(Path(sys.argv[1]), booklet), np.random.default_rng(0)
        fits = [calibrate(truth.simulate(rng.normal(size=STUDENTS), rng)) for _ in range(REPEATS)]
        covered = [np.abs(fit.params.rows() - truth.rows()) < 1.96 * fit.errors.rows() for fit in fits]
        a, b, c = np.mean(covered, axis=(0, 1))
        print(f"booklet {booklet}: a {a:.1%}, b {b:.1%}, c {c:.1%}")
