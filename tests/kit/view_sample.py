"""A small team's memory with something of every kind in it. The picture in the docs shows it."""

from support import put

_NOTES = {
    "Billing": (
        "core",
        "Turns usage into invoices on the first of each month.\n\n"
        "- Reads [[Metering]], writes the [[Ledger]]\n- Charges cards through [[Payments]]\n"
        "- When it fails, follow the [[Runbook]]\n\n**Never drop the [[Audit table]].**",
    ),
    "Payments": ("core", "Cards and transfers. See [[Refunds]], [[Webhooks]], [[Fraud checks]] and [[결제 정책]]."),
    "Platform": ("core", "Runs [[Billing]], [[Deploys]], [[Monitoring]], [[Postgres]] and the [[Job queue]]."),
    "Ledger": ("recall", "Double-entry books in [[Postgres]]. Closed by the [[Month-end close]]."),
    "Metering": ("recall", "Counts usage from the [[Job queue]] against the [[Price list]]."),
    "Runbook": ("recall", "Migrate [[Billing]] invoices in batches of `500`. If that fails: [[Rollback]]."),
    "Rollback": ("recall", "Replay the [[Audit table]]."),
    "Audit table": ("recall", "Every change to an invoice."),
    "Refunds": ("recall", "Within 30 days; booked in the [[Ledger]]."),
    "Webhooks": ("recall", "Signed, and retried by the [[Job queue]]."),
    "결제 정책": ("recall", "국내 카드는 토스페이먼츠로 결제한다. 환불은 [[환불 절차]]를 따른다."),
    "환불 절차": ("recall", "[[Refunds]] 규칙에 따라 30일 안에 처리한다."),
    "Deploys": ("recall", "Through [[Staging]], behind [[Feature flags]]."),
    "Staging": ("recall", "A copy of production with made-up data."),
    "Feature flags": ("recall", "Off by default."),
    "Monitoring": ("recall", "Pages whoever is [[On call]]."),
    "On call": ("recall", "A week at a time. Start from the [[Runbook]]."),
    "Postgres": ("recall", "One primary, one replica, nightly [[Backups]]."),
    "Backups": ("recall", "Restored once a month as a test."),
    "Job queue": ("recall", "At-least-once delivery."),
    "Price list": ("recall", "Replaced the [[2024 prices]]."),
    "Month-end close": ("recall", "Takes two days."),
    "2024 prices": ("archival", "Flat rate."),
    "MySQL setup": ("archival", "How [[Billing]] was stored before [[Postgres]]."),
    "March outage": ("archival", "[[Billing]] was down for an hour; [[Monitoring]] missed it."),
    "Cron scripts": ("archival", "What the [[Job queue]] replaced."),
    "Old vendor": ("archival", "No longer used."),
}
_FACTS = [
    ("database", "MySQL", {"valid_from": "2025-03-03", "recorded_at": "2025-03-03"}),
    ("database", "Postgres", {"valid_from": "2025-10-14", "recorded_at": "2025-11-02", "source": "load test"}),
    ("owner", "Platform team", {"recorded_at": "2025-03-03"}),
    ("owner", "Payments team", {"valid_from": "2026-02-01", "recorded_at": "2026-01-20"}),
    ("region", "eu-west", {"valid_from": "2025-03-03", "recorded_at": "2025-03-03", "multi": True}),
    ("region", "서울", {"valid_from": "2025-12-01", "recorded_at": "2025-12-01"}),
    ("freeze", "year end", {"valid_from": "2025-11-15", "valid_to": "2026-02-15", "recorded_at": "2025-11-10"}),
]


def fill(mk):
    """Returns the ids of the saved memories, by what is special about each."""
    for name, (tier, body) in _NOTES.items():
        put(mk, f"{name}.md", f"---\ntier: {tier}\n---\n{body}\n")
    for key, value, options in _FACTS:
        mk.fact_add("Billing", key, value, **options)
    for name, rate in (("Cron scripts", 0.8), ("MySQL setup", 0.7), ("Staging", 0.6)):
        mk.decay_apply(name, decay_rate=rate)
    mk.decay_tombstone("Old vendor")
    _tasks(mk)

    def save(text, **options):
        return mk.memory_save(text, scope="billing", **options)["id"]

    ids = {"superseded": save("Deploy on Fridays.", status="confirmed")}
    ids["newer"] = save("[[Deploys]] go out on Tuesdays.", status="confirmed", supersedes=ids["superseded"])
    ids["tentative"] = save("[[Webhooks]] time out at 10 s.", source="support ticket")
    ids["external"] = save("Fees for [[Payments]] rise to **2.9%** in May.", external=True, source="vendor mail")
    ids["tombstoned"] = mk.memory_retract(save("Invoices are sent weekly."))["id"]
    return ids


def _tasks(mk):
    mk.task_start("migrate", "Migrate invoices to the new database", "billing", agent="planner", delegated_by="lead")
    mk.task_delegate("migrate", "planner", "builder", "Schema is done; start on the data.")
    mk.task_start("fees", "Check the new card fees", agent="researcher", delegated_by="lead")
    mk.task_update("fees", "blocked", "Waiting for the vendor's price sheet.")
    mk.task_start("alerts", "Alert on failed invoice runs", agent="builder")
    mk.task_complete("alerts", "Pages after two failures.")
    mk.agent_save("builder", {"focus": "Copying invoices, batch 14 of 60"})
    mk.agent_save("planner", {"focus": "다음 분기 계획 정리"})
