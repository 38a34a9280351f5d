"""Which assessments there are tonight."""

from tasks.build import Build, Scope
from tasks.exams.load_enem import enem_files, hold_back_damaged
from warehouse.errors import InputError
from warehouse.schema.exams.core import ASSESSMENTS
from warehouse.sources.enem.layout import is_enem
from warehouse.store.outputs import Output


def open_exams(build: Build) -> list[Scope]:
    """A scope for each ENEM year, then for each folder of `inbox/assessments/`."""
    found = enem_files(build)
    for name, files in build.subfolders("assessments").items():
        if is_enem(name):
            cause, step = f"{name} is the name of INEP's own data.", f"Rename the folder, as in mock-{name}."
            build.refuse(InputError(f"inbox/assessments/{name}", cause, step))
        else:
            found[name] = files
    scopes = build.open("exams", found)
    hold_back_damaged(build, [scope for scope in scopes if is_enem(scope.dataset)])
    return sorted(scopes, key=lambda scope: not is_enem(scope.dataset))


def assembled(build: Build, only_enem: bool = False) -> dict[str, Output]:
    """The output that opens as each Assessment: tonight's or, for one that failed, the last good one."""
    return {
        name: output
        for name, state in build.states().items()
        for output in state.outputs
        if ASSESSMENTS.name in output.tables and (is_enem(name) or not only_enem)
    }
