"""The program under other accounts: other real ids, no home, and an installation that is not theirs."""

import grp
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

from trilha.simulate.enem import simulate_enem
from warehouse.schema.conditions import NOTICE

OWNER, OTHER = 54321, 54322
# The interpreter or the checkout may lie in root's home, so each is mounted where any account can reach it.
MOUNT = 'for place in python packages source; do mount --bind -o ro "$1" "$0/$place"; shift; done; exec "$@"'


@pytest.fixture(scope="module")
def folder(can_unshare):
    if not can_unshare:
        pytest.skip("acting as other accounts needs root")
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        for place in ("python", "packages", "source"):
            Path(name, place).mkdir()
        yield Path(name)


@pytest.fixture(scope="module")
def groups():
    return dict(
        zip(("analysts", "counsellors", "neither"), [g for g in grp.getgrall() if g.gr_gid], strict=False)
    )


@pytest.fixture(scope="module")
def act(folder, groups):
    def run(uid, names, *command):
        places = [sys.base_prefix, sysconfig.get_path("purelib"), Path(__file__).parents[2]]
        member = ",".join(str(groups[name].gr_gid) for name in names)
        account = ["setpriv", f"--reuid={uid}", f"--regid={uid}", f"--groups={member}", "--no-new-privs"]
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": "/nonexistent",
            "USER": "trilha",
            "LD_LIBRARY_PATH": f"{folder}/python/lib",
            "PYTHONPATH": f"{folder}/source:{folder}/packages",
            "TRILHA_WORKSPACE": f"{folder}/workspace",
        }
        arguments = ["unshare", "-m", "sh", "-c", MOUNT, folder, *places, *account, *command]
        return subprocess.run(arguments, env=environment, cwd="/", capture_output=True, text=True)

    return run


@pytest.fixture(scope="module")
def trilha(act, folder, groups, published):
    """Runs a command as an account in one group, after a service account has run a night."""
    python = folder / "python/bin" / Path(sys.executable).resolve().name
    program = [python, "-P", "-c", "from trilha.cli import main; main()"]
    root = shutil.copytree(published, folder / "workspace", symlinks=True)
    subprocess.run(["chown", "-hR", f"{OWNER}:{OWNER}", root], check=True)
    assert act(OTHER, ["analysts"], *program, "status").returncode == 1

    simulate_enem(root / "inbox/enem", 150, 2019, other_years=[])
    names = "".join(f'{name}_group = "{groups[name].gr_name}"\n' for name in ("analysts", "counsellors"))
    (root / "trilha.toml").write_text(f'[schedule]\ncron = "0 3 * * *"\n[releases]\n{names}')
    subprocess.run(["chown", "-hR", f"{OWNER}:{OWNER}", root], check=True)
    night = act(OWNER, ["analysts", "counsellors"], *program, "run")
    assert (night.returncode, night.stderr) == (0, "")
    return lambda group, *arguments: act(OTHER, [group], *program, *arguments)


def test_each_group_reads_its_own_files_and_nothing_else(trilha, act, folder):
    def readable(group):
        files = [file for file in (folder / "workspace").rglob("*") if file.is_file()]
        found = act(
            OTHER, [group], "sh", "-c", 'for f; do [ -r "$f" ] && echo "$f"; done', "sh", *files
        ).stdout
        return {Path(file).relative_to(folder / "workspace/releases").parts[1] for file in found.splitlines()}

    assert readable("analysts") == {"warehouse.duckdb", "reports"}
    assert readable("counsellors") == {"restricted.duckdb", "status.json"}
    assert readable("neither") == set()


def test_an_analyst_queries_and_sees_the_status_without_the_queue(trilha):
    counted = trilha(
        "analysts", "query", "--csv", "SELECT count(*) FROM core.students WHERE roster = 'enem-2019'"
    )
    assert counted.stdout.split()[-1] == "150"
    assert "Study plan for 001" in trilha("analysts", "student", "001").stdout
    status = trilha("analysts", "status").stdout
    assert all(part in status for part in ("and succeeded", "enem-2019"))
    assert "flag" not in status
    assert "releases.counsellors_group" in trilha("analysts", "review", "list").stderr


def test_a_counsellor_sees_the_status_and_the_queue_of_the_release(trilha):
    assert all(
        part in trilha("counsellors", "status").stdout for part in ("and succeeded", "flagged for risk")
    )
    listed = trilha("counsellors", "review", "list").stdout
    assert [part for part in (" 058 ", "have the live queue", NOTICE) if part not in listed] == [], listed
    told = trilha("counsellors", "review", "explain", "058", "--read").stdout
    assert all(part in told for part in ("Its flag is open", "Only the workspace's owner"))
    for refused in (["close", "058"], ["list", "--closed"]):
        assert "Ask the owner" in trilha("counsellors", "review", *refused).stderr


@pytest.mark.parametrize(
    ("group", "command"),
    [
        ("analysts", ["query", "--restricted", "SELECT 1"]),
        ("analysts", ["run"]),
        ("analysts", ["models", "list"]),
        ("counsellors", ["student", "001"]),
        ("neither", ["status"]),
    ],
)
def test_what_an_account_may_not_do_gets_a_message(trilha, group, command):
    result = trilha(group, *command)
    assert result.returncode == 1
    assert "this account may not" in result.stderr
    assert "Traceback" not in result.stderr
