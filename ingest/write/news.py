"""Tells the workers what a write brought to each class, so that they can do no more than it calls for."""

from collections import Counter
from collections.abc import Mapping

from ingest.write import registry
from ingest.write.claim_rows import NewClaim, StoredClaim
from ingest.write.histories import Histories, Key
from monitor.claims import arrivals, freshness
from monitor.models.ledger import News, Status

# Among so many, an inversion's evidence can go from none to a warning.
ALARMING_FAILURES = 5
# A batch of this many claims is seldom the last.
LARGE_BATCH = 500


def announce(
    new: Mapping[Key, NewClaim], changed: Mapping[Key, StoredClaim], histories: Histories, revised: set[int]
) -> None:
    """Queue checks for new claims and for those whose outcomes `changed`, and for the `revised` segments."""
    is_live, now = histories.origin.load is None, histories.now
    records = {key: (row.statement.segment_id, row.statement.version) for key, row in new.items()}
    records |= {key: (claim.segment_id, claim.version) for key, claim in changed.items()}
    counts = Counter(records.values())
    if is_live:
        checked = [key for key in records if histories.of(key)]
        failed = Counter(records[key] for key in checked if histories.of(key)[-1].value != 1)
        news = dict.fromkeys(map(records.__getitem__, checked), News.OUTCOMES)
        for record, failures in failed.items():
            news[record] |= News.FAILURES | (News.ALARM if failures >= ALARMING_FAILURES else News.CLAIMS)
        # Only a first result adds to the evidence and takes nothing from it.
        for key in (key for key, claim in changed.items() if claim.status != Status.PENDING):
            news[records[key]] |= News.OTHER
    else:
        news = dict.fromkeys(counts, News.OTHER)

    writes = dict.fromkeys(revised, (News.OTHER, 1))
    versions = registry.version_segments(counts, now)
    for record, count in counts.items():
        for pk in filter(None, [record[0], versions.get(record)]):
            so_far, written = writes.get(pk, (News.CLAIMS, 0))
            writes[pk] = so_far | news.get(record, News.CLAIMS), written + count
    freshness.mark_written(writes, now)
    if is_live and len(records) >= LARGE_BATCH:
        freshness.await_pause(writes, now)

    streams: list[tuple[int, arrivals.Stream]] = [(pk, "claims") for pk in {pk for pk, _ in new}]
    streams += [(pk, "outcomes") for pk in {key[0] for key, _, _ in histories.added}]
    arrivals.record(streams, now, is_live=is_live)
