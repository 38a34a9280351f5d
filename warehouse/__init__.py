"""Table declarations, readers, the store, the ledger and releases."""

import os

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
