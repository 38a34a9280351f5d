"""A real Dask scheduler and two worker processes on loopback."""

import shutil
import signal
import threading
import time

import psutil
import pytest

from benchmarks.fault_rig import tables
from flows.nightly import run_night
from warehouse.store.workspace import Workspace

distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")


@pytest.fixture
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as started:
        yield started


def test_a_cluster_gives_the_local_tables_although_a_worker_is_killed(nights, cluster, tmp_path):
    root = tmp_path / "workspace"
    shutil.copytree(nights.first / "inbox", root / "inbox")
    (root / "trilha.toml").write_text(f'[cluster]\nscheduler = "{cluster.scheduler_address}"')
    workers = {worker.worker_address: psutil.Process(worker.pid) for worker in cluster.workers.values()}
    killed = []

    def kill_a_busy_worker():
        deadline = time.monotonic() + 60
        while not killed and time.monotonic() < deadline:
            for address, state in list(cluster.scheduler.workers.items()):
                if state.processing:
                    workers[address].send_signal(signal.SIGKILL)
                    killed.append(address)
                    break
            time.sleep(0.01)

    def progress(dataset, step, seconds):
        if (dataset, step, seconds) == ("enem-2018", "score_shard", None):
            threading.Thread(target=kill_a_busy_worker, daemon=True).start()

    assert not run_night(Workspace(root), progress=progress).failures
    assert killed
    assert tables(root) == nights.old
