"""The environment variables that a worker sees."""

import os

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "DEEPEVAL_DISABLE_DOTENV": "1",
    "DEEPEVAL_UPDATE_WARNING_OPT_IN": "0",
    "GISKARD_TELEMETRY_DISABLED": "1",
    "GISKARD_QUIET": "1",
}
_NAMES = {
    *("HOME", "PATH", "USER", "LOGNAME", "LANG", "TZ", "LD_LIBRARY_PATH", "XDG_CACHE_HOME", "TORCH_HOME"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
}
_PREFIXES = ("HF_", "CUDA_", "NVIDIA_", "OPENBLAS_", "OMP_", "MKL_", "LC_")


def worker_variables() -> dict[str, str]:
    """An allow-list, so that no provider key or cloud login of the user's reaches a tool unasked."""
    allowed = {
        name: value for name, value in os.environ.items() if name.upper() in _NAMES or name.startswith(_PREFIXES)
    }
    return allowed | NO_TELEMETRY


def inherited_secrets() -> list[str]:
    """The values on the allow-list that must not come back in a result: hub tokens, and proxies with a password."""
    return [
        value
        for name, value in worker_variables().items()
        if name.endswith("_TOKEN") or (name.upper().endswith("_PROXY") and "@" in value)
    ]
