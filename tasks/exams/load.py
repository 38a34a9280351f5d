"""Which assessments there are tonight."""

import re

from tasks.build import Build, Scope
from tasks.exams.load_enem import enem_files
from warehouse.errors import Refusal
from warehouse.exams.core_tables import ASSESSMENTS
from warehouse.store import Output


def is_enem(dataset: str) -> bool:
    return re.fullmatch(r"enem-\d{4}", dataset) is not None


def open_exams(build: Build) -> list[Scope]:
    """A scope for each ENEM year, then for each folder of `inbox/assessments/`."""
    found = enem_files(build)
    for name, files in build.subfolders("assessments").items():
        if is_enem(name):
            cause, step = f"{name} is the name of INEP's own data.", f"Rename the folder, as in mock-{name}."
            build.refuse(Refusal(f"inbox/assessments/{name}", cause, step))
        else:
            found[name] = files
    return sorted(build.open("exams", found), key=lambda scope: not is_enem(scope.dataset))


def assembled(build: Build, only_enem: bool = False) -> dict[str, Output]:
    """The output that opens as each Assessment: tonight's or, for one that failed, the last good one."""
    return {
        name: output
        for name, state in build.states().items()
        for output in state.outputs
        if ASSESSMENTS.name in output.tables and (is_enem(name) or not only_enem)
    }
