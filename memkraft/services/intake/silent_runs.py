"""Reads the transcripts of paused and switched-off clients, only to know their turns again in a fork.

Their own `stop` hooks would do that, but none comes after an interruption, or where capture is not set up.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import suppress

from memkraft.clients.record import Json
from memkraft.errors import DamagedFileError, InvalidInputError, StorageError
from memkraft.services.control.silence import Silence
from memkraft.services.core import projects
from memkraft.services.core.workspace import Workspace
from memkraft.services.intake import jobs, transcripts
from memkraft.store.bookmarks import SILENT, Bookmarks

# What a reading needs in order to go on. The rest of its `about` may hold what was said.
_PLACE = ("client", "id", "cwd", "line", "offset", "seal", "opened", "has_items")


def _read_on(space: Workspace, silence: Silence, job: jobs.Job, place: Json) -> Iterator[Json]:
    """Yields the place after each piece."""
    scopes = {projects.followed(space, job.scope or "")}
    with suppress(InvalidInputError, DamagedFileError, OSError):
        for piece in transcripts.pieces(job.path, place, job.session):
            silence.overhear(str(piece.about.get("id")), scopes, piece.messages)
            yield {key: piece.about[key] for key in _PLACE if key in piece.about}


def overhear(space: Workspace, silence: Silence, *, dry_run: bool) -> None:
    """A hook that runs out of time raises, so that it captures nothing yet. The next one goes on from there."""
    marks = Bookmarks(space.store.root, SILENT)

    def keep(job: jobs.Job, record: Json) -> None:
        if not dry_run:
            marks.put(job.key, record)

    for record in marks.all():
        job = jobs.Job(**record["job"])
        state = jobs.state(job.path)
        if state != record.get("read_at", []):
            for place in _read_on(space, silence, job, record.get("place", {})):
                record["place"] = place
                keep(job, record)
                if place.get("offset") and time.monotonic() > (space.index.haste.deadline or math.inf):
                    raise StorageError("The transcript of a paused run is still being read.", code="busy")
            keep(job, record | {"read_at": state})
        if record["at"] < time.time() - jobs.WATCHED_SECONDS and not dry_run:
            marks.drop(job.key, math.inf)
