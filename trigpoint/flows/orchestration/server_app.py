"""Prefect's server, as the program that `flows/server_process.py` starts. It is given its listening socket."""

import gc
import selectors
import sys

from trigpoint.flows.server_process import UNLESS_CONFIGURED

_ASKED_BY_A_RUN = ("/flows", "/flow_runs", "/admin", "/csrf-token", "/events", "/logs", "/artifacts")


def main(listener: int, *flags: str) -> None:
    gc.disable()  # loading leaves next to no garbage, and searching for it would hold up every run by about a second
    from prefect.settings import get_current_settings

    if UNLESS_CONFIGURED in flags and get_current_settings().api.url:
        return
    import uvicorn
    from prefect.server.api import server

    # FastAPI builds each router when a request first passes it, so those that a run needs go in front.
    routers = sorted(server.API_ROUTERS, key=lambda router: router.prefix not in _ASKED_BY_A_RUN)
    vars(server)["API_ROUTERS"] = tuple(routers)
    config = uvicorn.Config(server.create_app, factory=True, fd=listener, log_level="error", lifespan="on")
    gc.freeze()  # Prefect asks for a collection itself
    config.load()
    gc.freeze()
    gc.enable()
    _await_connection(listener)
    uvicorn.Server(config).run()


def _await_connection(listener: int) -> None:
    """Until then the run may end on bad input, and a server that is killed within a migration spoils its database."""
    with selectors.DefaultSelector() as selector:
        selector.register(listener, selectors.EVENT_READ)
        selector.select()


if __name__ == "__main__":
    main(int(sys.argv[1]), *sys.argv[2:])
