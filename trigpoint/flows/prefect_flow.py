"""The window as a Prefect flow."""

import prefect  # noqa: F401
