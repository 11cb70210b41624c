"""Which channels are open to which. A is open to B if everyone who is present in B is a member of A."""

from memkraft.index.rows import Role
from memkraft.index.snapshot import Snapshot
from memkraft.markdown import names


def open_to(snapshot: Snapshot, channel: str, asker: str | None = None) -> list[str]:
    """The other channels that `channel` may read. Whoever has spoken or now asks there is present, listed or not."""
    own = snapshot.row(names.context_path("channel", channel))
    if not own or own.scope != channel or not (members := own.details.get("members")):
        return []
    others = [row for _, _, row in snapshot.keyed(members[:1], Role.MEMBER) if row != own]
    present = {*members, *snapshot.speakers(channel), *filter(None, [asker])} if others else set()
    return sorted(row.scope for row in others if row.scope and present.issubset(row.details["members"]))
