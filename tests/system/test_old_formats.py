import json
import lzma

import httpx
import pytest

from tests.support.stored import OLD_FORMATS, answers_of, tables_of

PAGES = {
    "/alerts/1": "Looking into it",
    "/agent?agent=triage": "High",
    "/channels": "ops@example.com",
    "/people": "member@example.com",
    "/calls/1": "$50",
}


def without_new_fields(now, then):
    """Returns `now` without the fields that later releases have added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: without_new_fields(now[name], then[name]) for name in then if name in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_new_fields, now, then))
    return now


def upgraded(tables):
    """Format 1 gains two things: its channels hear of lost thresholds, and its thresholds only warn."""
    for channel in tables["monitor_channel"]:
        channel["topics"] += ["budget"] * ("autonomy" in channel["topics"])
    no_lapses = {"max_unchecked": 0, "threshold_max_age_days": 0}
    tables["monitor_policyoverride"].append({"segment_id": None, "values": no_lapses})
    return tables


@pytest.mark.parametrize("form", OLD_FORMATS, ids=lambda form: form.name)
def test_a_database_from_an_earlier_release_keeps_all_its_data(form, new_site):
    database = form.unpack(new_site.folder / "data" / "calibsite.sqlite3")
    before = tables_of(database)
    new_site.run("migrate")
    expected = upgraded(before) if form.name == "1" else before
    assert without_new_fields(tables_of(database), expected) == expected

    site = new_site.serve()
    site.key = form.key
    site.settle()  # what the earlier release derived is recomputed, although nothing was written
    then = json.loads(lzma.decompress(form.answers.read_bytes()))
    assert without_new_fields(answers_of(site), then) == then
    with httpx.Client(base_url=site.url, follow_redirects=True, trust_env=False, timeout=60) as browser:
        browser.get(site.sign_in_link)
        assert {path: text in browser.get(path).text for path, text in PAGES.items()} == dict.fromkeys(
            PAGES, True
        )
