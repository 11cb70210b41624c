"""The shapes of results. All are plain dicts that `json.dumps` accepts; later releases may add keys."""

from typing import Any, Literal, NotRequired, TypedDict

Json = dict[str, Any]
Tier = Literal["core", "recall", "archival"]
Confirmed = Literal["confirmed", "working"]
MemoryStatus = Literal["tentative", Confirmed]


class Fact(TypedDict):
    id: str
    entity: str
    scope: str | None
    key: str
    value: str
    valid_from: str | None
    valid_to: str | None
    recorded_at: str | None
    current: bool
    author: str | None
    source: str | None
    file: str
    line: int


class AddedFact(Fact):
    added: bool
    redacted: list[str]


class Entity(TypedDict):
    name: str
    aliases: list[str]
    keys: list[str]
    scopes: list[str]  # in which it has facts; "*" for the shared ones
    updated_at: str


class _Stored(TypedDict):
    """What is said of any file, wherever it is shown."""

    id: str
    file: str
    tier: Tier
    status: str  # a note may have any
    scope: str | None
    trust: str | None
    source: str | None
    updated_at: str


class NoteSummary(_Stored):
    path: str
    title: str


class Note(NoteSummary):
    body: str
    properties: dict[str, Any]


class _Write(TypedDict):
    id: str
    file: str
    created: bool
    redacted: list[str]


class Written(_Write):
    path: str
    fixes: list[str]


class Renamed(TypedDict):
    id: str
    file: str
    path: str
    old_file: str
    rewritten: list[str]


class TierChange(TypedDict):
    id: str
    path: str
    tier: Tier


class TierEntry(TierChange):
    last_accessed: str | None
    access_count: int


class DecayEntry(TypedDict):
    id: str
    path: str
    decay_weight: float
    decay_count: int
    last_accessed: str | None
    tombstoned: bool
    tombstoned_at: str | None


class LinkScan(TypedDict):
    files_scanned: int
    entities_linked: int


class Graph(TypedDict):
    root: str
    hops: int
    nodes: list[str]
    edges: list[tuple[str, str]]
    files: dict[str, str | None]


class Hit(_Stored):
    line: int
    score: float
    match: str
    snippet: str
    kind: str
    entity: NotRequired[str]
    speaker: NotRequired[str]
    said_at: NotRequired[str]
    exchange: NotRequired[str]  # in talk: the id that opens the conversation at this place
    excerpt: NotRequired[str]  # from recall: the exchange's telling lines, each after its speaker
    later: NotRequired[str]  # from recall: a later exchange that takes up the same matter
    superseded_by: NotRequired[str]
    guess: NotRequired[bool]  # its file has none of the query's own words
    explain: NotRequired[dict[str, Any]]


class TaskEvent(TypedDict):
    timestamp: str
    status: str
    note: str
    event: NotRequired[str]
    from_agent: NotRequired[str]
    to_agent: NotRequired[str]


class Task(TypedDict):
    task_id: str
    description: str
    status: str
    channel_id: str
    agent: str
    delegated_by: str
    created: str
    history: list[TaskEvent]
    scope: NotRequired[str]
    completed: NotRequired[str]
    result_summary: NotRequired[str]


class Cleanup(TypedDict):
    archived: int
    deleted: int
    kept: int


class Agent(TypedDict):
    agent_id: str
    focus: str
    tasks: list[str]
    last_updated: str | None


class Memory(_Stored):
    text: str
    kind: str | None
    tags: list[str]
    keywords: list[str]
    author: str | None
    evidence: str | None
    supersedes: list[str]
    superseded_by: str | None
    tombstoned: bool
    created_at: str | None


class Related(TypedDict):
    id: str
    file: str
    relation: str
    scope: str | None
    status: str


class MemoryDetail(Memory):
    related: list[Related]
    stale_sources: list[str]


class MemoryPage(TypedDict):
    results: list[Memory]
    next_cursor: str | None
    total: int


class Similar(TypedDict):
    id: str
    similarity: float
    status: str


class Nearest(TypedDict):
    id: str
    text: str
    updated_at: str


class Saved(_Write):
    status: str
    scope: str
    tags: list[str]
    supersedes: list[str]  # the links that this call added
    similar: list[Similar]
    nearest: list[Nearest]
    fixes: list[str]
    advice: list[str]


class Recall(TypedDict):
    results: list[Hit]
    withheld_tentative: int
    left_out: int
    hint: NotRequired[str]


class ProposedCall(TypedDict):
    method: str
    args: dict[str, Any]


class Proposal(TypedDict):
    kind: str
    ids: list[str]
    reason: str
    call: ProposedCall
    command: str


class Observation(TypedDict):
    id: str
    action: str
    sources: list[str]


class Reflection(TypedDict):
    proposals: list[Proposal]
    left_out: int
    observations: list[Observation]


class Answer(TypedDict):
    answer: str | None
    evidence: list[Hit]
    citations: list[str]
    unknown_citations: list[str]
    withheld_tentative: int
    model_called: bool


class Finding(TypedDict):
    file: str
    line: int
    severity: str
    code: str
    message: str
    fixable: bool


class Checkup(TypedDict):
    findings: list[Finding]
    fixed: list[Finding]
    errors: int
    warnings: int


class ScopeSummary(TypedDict):
    scope: str
    memories: int
    tentative: int
    notes: int
    episodes: int
    open_tasks: int
    updated_at: str


class Status(TypedDict):
    folder: str
    files: dict[str, int]
    tiers: dict[str, int]
    statuses: dict[str, int]
    marked: dict[str, int]
    tasks: dict[str, int]
    open_tasks: int
    index_bytes: int
    problems: dict[str, int]
    paused: list[str]  # scopes, or "*"
    unread: int  # conversations with turns that `learn` has not read
    learn_failure: str | None  # of its last run


class Skipped(TypedDict):
    source: str
    reason: str


class Captured(TypedDict):
    captured: int
    known: int
    ids: list[str]
    redacted: list[str]
    skipped: list[Skipped]
    hooks: list[str]


class Revision(TypedDict):
    commit: str
    date: str
    author: str
    subject: str
    change: str
    file: str
    patch: NotRequired[str]


class History(TypedDict):
    id: str
    file: str
    trust: str | None
    source: str | None
    uncommitted: bool
    commits: list[Revision]


class Synced(TypedDict):
    committed: list[str]
    pulled: list[str]
    pushed: bool
    remote: str | None
    branch: str


class Malformed(TypedDict):
    line: int
    reason: str


class CapturedText(TypedDict):
    saved: list[Saved]
    malformed: list[Malformed]
    quoted: int


class Ingested(_Write):
    source: str | None
    attachments: list[str]


class LeftOut(Skipped):
    error: bool  # False for what has no place here, such as a cache


class Imported(TypedDict):
    dry_run: bool
    created: list[str]
    updated: list[str]
    unchanged: int
    redacted: list[str]
    skipped: list[LeftOut]


class Ingestion(TypedDict):
    ingested: list[Ingested]
    skipped: list[Skipped]


class Exported(TypedDict):
    file: str
    records: int


class Recorded(TypedDict):
    id: str  # the caller's own, or one by which the message is known if it is given again
    file: str | None  # None if nothing of it is kept: it was all private, or has been forgotten
    added: bool
    redacted: list[str]


class AddedEpisode(TypedDict):
    episode_id: str
    files: list[str]
    added: int
    turns: int
    redacted: list[str]


class EpisodeSummary(TypedDict):
    episode_id: str
    scope: str | None
    source: str | None
    title: str  # the first request
    files: list[str]
    turns: int
    started_at: str
    updated_at: str


class EpisodeMessage(TypedDict):
    role: str
    name: str
    content: str
    actions: list[str]
    at: str


class Episode(EpisodeSummary):
    messages: list[EpisodeMessage]


class Dropped(TypedDict):
    text: str
    reason: str


class Learned(TypedDict):
    episode_id: str | None  # if one was named
    saved: list[Saved]
    facts: list[Fact]  # that were added, ended or retracted
    dropped: list[Dropped]
    model_calls: int
    sent_tokens: int  # estimated


class Embedded(TypedDict):
    embedded: int  # by this call
    passages: int  # that have a vector now


class RenamedScope(TypedDict):
    old: str
    new: str
    merged: bool  # whether `new` held something already
    files: list[str]


class UsedScope(TypedDict):
    folder: str  # the project's top
    scope: str
    before: str


class Told(TypedDict):
    at: str
    scope: str
    conversation: str
    agent: str
    hook: str
    why: str
    text: str


class CapturedConversations(TypedDict):
    dry_run: bool
    transcripts: int
    episodes: list[dict[str, Any]]  # the episode_id, scope and turns `added` of each that grew
    added: int
    unknown_lines: int
    redacted: list[str]
    empty: list[str]  # files with no readable turn
    skipped: list[Skipped]
    paused: list[str]  # the scopes whose conversations were left for later


class Forgot(TypedDict):
    dry_run: bool
    conversations: int
    files: list[str]  # that are erased
    changed: list[str]  # that stay, without it
    quoted_by: list[str]  # the ids of memories that still have some of its words
    out_of_reach: list[str]
