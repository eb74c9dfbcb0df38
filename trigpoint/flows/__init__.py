"""The steps of a window as plain functions, and the Prefect flows over them."""
