"""The machine-teaching paper's studies, and Trilha's own checks of its lists, as tables and pictures.

python benchmarks/teaching.py                      # Examples 1 and 2, on simulated data
python benchmarks/teaching.py --enem FOLDER        # and the real studies, on every ENEM year in FOLDER
"""

import argparse
import sys
from pathlib import Path

import teaching_real
import teaching_simulated

STUDIES = ("example1", "example2", "real")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--enem", type=Path, help="INEP's files, or a workspace that has loaded them")
    parser.add_argument("--pictures", type=Path, default=Path("docs/images"))
    parser.add_argument("--only", choices=STUDIES, nargs="+", default=STUDIES)
    options = parser.parse_args()
    options.pictures.mkdir(parents=True, exist_ok=True)
    if "example1" in options.only:
        teaching_simulated.example_1()
    if "example2" in options.only:
        teaching_simulated.example_2(options.pictures)
    if "real" in options.only and options.enem:
        teaching_real.studies(options.enem, options.pictures)
    elif "real" in options.only:
        print("The real studies need --enem.", file=sys.stderr)


if __name__ == "__main__":
    main()
