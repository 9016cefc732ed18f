"""The upload pages, and the worker that loads an upload."""

import html
import re
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from ingest.loading import uploads
from monitor.core import limits
from monitor.models.ledger import Claim
from monitor.models.uploads import Upload
from tests.support.files import sheet

LOG = b"confidence,outcome\n0.9,true\n0.6,false\n"


@pytest.fixture
def member(signed_in):
    return signed_in("member")


def send(client, content, name="run.csv"):
    return client.post("/upload", {"file": SimpleUploadedFile(name, content)})["Location"]


def text_of(client, url):
    return html.unescape(client.get(url, follow=True).text)


def test_a_viewer_cannot_make_or_see_uploads(signed_in, member):
    url, viewer = send(member, LOG), signed_in("viewer")
    for route in ("/upload", url, f"{url}/progress", f"{url}/rejects", f"{url}/discard"):
        assert viewer.get(route).status_code == viewer.post(route).status_code == 403


def test_nothing_is_stored_until_a_worker_loads_it(member):
    url = send(member, LOG)
    assert "confidence (guessed)" in text_of(member, url)
    assert not uploads.run_waiting_upload()
    member.post(url, {"load": ""})
    assert "Waiting for a worker" in text_of(member, url)
    assert not Claim.objects.exists()

    assert uploads.run_waiting_upload()
    assert not uploads.run_waiting_upload()
    assert "stored 2 as new" in text_of(member, url)
    assert Claim.objects.first().load.actor == member.user.username
    assert not Upload.objects.get().path.exists()


def test_columns_can_be_corrected(member):
    url = send(member, b"set,q,rating,said,right,v\nmath,1,7,a,a,x\nart,1,9,a,b,y\n")
    assert "no column is named like a confidence" in text_of(member, url)
    choices = {"map_confidence": "=rating", "map_outcome": "=said", "map_outcome_2": "=right"}
    choices |= {"map_id": "=set", "map_id_2": "=q", "agent_name": "bot", "tags": ["v"]}
    member.post(url, choices)
    assert "a rating or a percent" in text_of(member, url)
    shown = {
        name: value for name, value in member.get(url).context["form"].initial.items() if name in choices
    }
    assert shown == choices
    member.post(url, choices | {"scale": 10, "load": ""})
    uploads.run_waiting_upload()
    stored = Claim.objects.order_by("pk").values_list(
        "agent__name", "external_id", "confidence", "outcome", "tags"
    )
    assert list(stored) == [("bot", "math:1", 0.7, 1, {"v": "x"}), ("bot", "art:1", 0.9, 0, {"v": "y"})]


def test_a_mistaken_option_is_explained(member):
    url = send(member, LOG)
    response = member.post(url, {"more": "100%=x", "load": ""})
    assert (response.status_code, "is not a field" in response.text) == (400, True)
    member.post(url, {"more": "confidence=nothing"})
    assert "has no column 'nothing'" in text_of(member, url)


def test_a_bad_row_fails_the_upload_until_it_is_skipped(member):
    url = send(member, LOG + b"0.9,eh\n")
    member.post(url, {"load": ""})
    uploads.run_waiting_upload()
    assert "run.csv, line 4: column 'outcome', value 'eh'" in text_of(member, f"{url}/progress")
    assert not Claim.objects.exists()
    member.post(url, {"load": "", "skip_bad": "on"})
    uploads.run_waiting_upload()
    assert Claim.objects.count() == 2
    assert b'"eh"' in member.get(f"{url}/rejects").getvalue()


def test_a_files_text_stays_text(member):
    url = send(member, b"agent,<b>x,confidence,outcome\n<script>a,<img src=x>,0.9,1\n", "<i>.csv")
    pages = member.get(url).text
    member.post(url, {"load": ""})
    uploads.run_waiting_upload()
    pages += member.get(url, follow=True).text + member.get("/upload").text
    assert "&lt;script&gt;a" in pages
    assert not any(markup in pages for markup in ("<b>x", "<script>a", "<img src=x", "<i>.csv"))


def test_an_upload_whose_worker_died_is_retried_up_to_a_limit(member):
    member.post(send(member, LOG), {"load": ""})
    now = timezone.now()
    Upload.objects.update(state="loading", attempts=1, lease_until=now + timedelta(minutes=1))
    assert not uploads.run_waiting_upload()
    Upload.objects.update(attempts=uploads.MAX_ATTEMPTS, lease_until=now)
    assert uploads.run_waiting_upload()
    assert "interrupted" in Upload.objects.get().failure
    Upload.objects.update(state="loading", attempts=1, lease_until=now)
    assert uploads.run_waiting_upload()
    assert (Upload.objects.get().state, Claim.objects.count()) == ("done", 2)


def test_a_worker_that_cannot_see_the_file_says_why(member):
    member.post(send(member, LOG), {"load": ""})
    Upload.objects.get().path.unlink()
    uploads.run_waiting_upload()
    assert "CALIBSITE_DATA_DIR" in Upload.objects.get().failure


def test_a_file_over_the_limit_is_refused(member, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 10)
    response = member.post("/upload", {"file": SimpleUploadedFile("run.csv", LOG)})
    assert (response.status_code, "over the limit" in response.text, Upload.objects.count()) == (400, True, 0)


def test_discarded_and_abandoned_files_are_removed(member):
    send(member, LOG)
    abandoned = Upload.objects.get()
    Upload.objects.update(created_at=timezone.now() - uploads.KEPT_FOR)
    url = send(member, LOG)
    discarded = Upload.objects.get()
    member.post(f"{url}/discard")
    assert not any(each.exists() for each in (Upload.objects, abandoned.path, discarded.path))


def test_an_old_upload_that_waits_for_a_worker_is_kept(member):
    member.post(send(member, LOG), {"load": ""})
    Upload.objects.update(created_at=timezone.now() - uploads.KEPT_FOR)
    send(member, LOG)
    uploads.run_waiting_upload()
    assert Claim.objects.count() == 2


def test_a_file_that_was_cut_short_on_the_disk_is_not_loaded(member):
    member.post(send(member, LOG), {"load": ""})
    Upload.objects.get().path.write_bytes(LOG.removesuffix(b"0.6,false\n"))
    uploads.run_waiting_upload()
    assert ("Upload it again" in Upload.objects.get().failure, Claim.objects.count()) == (True, 0)


def test_rows_that_look_like_an_import_are_loaded_only_once_confirmed(member):
    member.post(send(member, sheet(20).encode()), {"load": ""})
    uploads.run_waiting_upload()
    url = send(member, sheet(30).encode(), "renamed.csv")
    assert "20 of the 30 new rows look like" in text_of(member, url)
    member.post(url, {"load": ""})
    uploads.run_waiting_upload()
    assert "use “Load rows that look like stored claims”" in text_of(member, f"{url}/progress")
    assert Claim.objects.count() == 20
    member.post(url, {"load": "", "allow_copy": "on"})
    uploads.run_waiting_upload()
    assert Claim.objects.count() == 50


def test_the_preview_marks_the_rows_that_will_be_refused(member):
    member.post(send(member, b"id,confidence,outcome\na,0.9,1\n"), {"load": ""})
    uploads.run_waiting_upload()
    rows = ["a,0.9,0", "b,sure,1", *(f"c{at},0.5,{at % 2}" for at in range(8)), "d,0.5,maybe"]
    shown = member.get(send(member, "\n".join(["id,confidence,outcome", *rows]).encode())).context["preview"]
    assert [each.line for each in shown.readings if each.problem.startswith("Refused")] == [2, 3, 12]
    assert shown.review.counts == "8 new, 0 known, 0 changed, 3 bad"


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"score,outcome\n0.4,1\n", "with “Confidence” set to “score”."),
        (b"confidence,outcome\n4,1\n", "with “Scale” set to “5”,"),
        (b"confidence,label\n0.4,x\n", "or use “Outcome” set to “No column” if"),
        (b"probability,label,pred\n0.9,x,x\n", "“outcome=label==pred” under “Other columns”"),
        (b"confidence,outcome,date\n0.4,1,03/04/2026\n", "“Order in dates” set to “dmy”"),
    ],
)
def test_the_page_speaks_of_its_own_fields(member, content, advice):
    shown = text_of(member, send(member, content))
    assert advice in shown
    assert not re.search(r"[ (]--[a-z]", shown)
