"""A memory host for a team, as a WSGI application: the token picks the bank, and the server enforces the rules."""

import os
from wsgiref.types import WSGIApplication

__all__ = ["create_app"]


def create_app(folder: str | os.PathLike[str]) -> WSGIApplication:
    """The application for a folder that `memkraft gateway init` made. Any number of processes may serve one."""
    from memkraft.gateway.app import Gateway
    from memkraft.gateway.home import Home

    return Gateway(Home.open(folder))
