"""Table declarations, readers, the store, the ledger and releases."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

# Every layer imports this package, so these are set before any library that would report on its use.
os.environ.update(
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    MLFLOW_ALLOW_PICKLE_DESERIALIZATION="false",
    MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false",
    MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT="true",
    MLFLOW_HTTP_REQUEST_MAX_RETRIES="2",
    GX_ANALYTICS_ENABLED="false",
    HF_HUB_DISABLE_TELEMETRY="1",
)
# numpy's and scipy's thread pools spin against torch's, which made model fits four times slower.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# A service account may have neither a home nor a writable installation, and numba then raises on import.
if not os.access(os.path.expanduser("~"), os.W_OK):  # noqa: PTH111  (Path.home raises where there is none)
    _home = Path(tempfile.mkdtemp(prefix="trilha-home-"))
    atexit.register(shutil.rmtree, _home, ignore_errors=True)
    for _variable in ("XDG_CACHE_HOME", "MPLCONFIGDIR", "PREFECT_HOME"):
        os.environ.setdefault(_variable, str(_home))
