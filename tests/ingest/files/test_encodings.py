"""UTF-8, UTF-16 and Windows-1252 need no flag, and any other encoding can be named."""

import gzip
import json
import tracemalloc

import pytest

from ingest.files.formats.text import open_text
from ingest.files.source import CHUNK_BYTES, Source

WESTERN = [
    *("Zoé", "Müller", "Ærø", "été", "ÉTÉ", "ação", "größe", "niño", "€5", "œuvre", "“so”", "à", "ééé", "£"),
    *("Þórður", "½ °C", "Äänestää", "déjà vu", "¿Qué?", "µs"),
]
OTHERS = [
    "plain",
    "✓",
    "😀",
    "✅❌🎉",
    "数学问题",
    "Проверка счетов",
    "請求書の確認",
    "łódź",
    "→ ≥ ±",
    "مرحبا",
]
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def table(name, rows=1):
    return "class,confidence,outcome\n" + f"{name},0.9,1\n" * rows


def decoded(files, content):
    with open_text(Source("claims.csv", files.write(content)), None).open() as stream:
        return stream.read().removeprefix("\ufeff")


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
def test_a_short_file_is_decoded_with_no_flag(files, encoding):
    for name in WESTERN if encoding == "cp1252" else WESTERN + OTHERS:
        record = json.dumps([{"class": name, "confidence": 0.9}], ensure_ascii=False)
        for text in (table(name), table(name, 40), record, f"{name},confidence\nx,0.9\n"):
            assert decoded(files, text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("word", WESTERN)
def test_a_text_of_one_word_is_decoded(files, word, encoding):
    assert decoded(files, word.encode(encoding)) == word


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "cp1252"])
def test_the_first_accent_may_come_late(files, encoding):
    text = table("plain", CHUNK_BYTES // 4) + "Zoé,0.9,1\n"
    assert decoded(files, text.encode(encoding)) == text
    assert decoded(files, gzip.compress(text.encode(encoding), 1)) == text


@pytest.mark.parametrize(
    ("encoding", "width"), [("utf-8", 1), ("utf-16", 2), ("utf-16-be", 2), ("cp1252", 1)]
)
def test_a_character_may_lie_across_two_chunks(files, encoding, width):
    for before in range(CHUNK_BYTES // width - 4, CHUNK_BYTES // width + 1):
        text = (
            table("plain", CHUNK_BYTES // 8)[:before] + ("é€" if encoding == "cp1252" else "😀é") + ",1,1\n"
        )
        assert decoded(files, text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_memory_does_not_grow_with_the_file(files, encoding):
    path = files.write(table("Zoé" + "x" * 1000, 32_000).encode(encoding))
    tracemalloc.start()
    try:
        lines = sum(line.startswith("Zoé") for line in open_text(Source("big.csv", path), None).lines())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert lines == 32_000
    assert peak < 16 * CHUNK_BYTES


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "cp1252"])
def test_the_summary_names_an_encoding_other_than_utf_8(files, encoding):
    assert f"read as {encoding}. " in files.read(table("Zoé").encode(encoding)).summary


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_summary_says_nothing_of_utf_8(files, encoding):
    assert "--encoding" not in files.read(table("Zoé").encode(encoding)).summary


@pytest.mark.parametrize(("name", "encoding"), [("łódź", "cp1250"), ("請求書の確認", "shift_jis")])
def test_any_encoding_can_be_named(files, name, encoding):
    read = files.read(table(name).encode(encoding), "--encoding", encoding)
    assert read.column("class_name") == [name]
    assert f"read as {encoding}. " in read.summary


def test_a_wrong_or_unknown_encoding_is_refused(files):
    assert "not valid ascii" in files.refusal(table("Zoé"), "--encoding", "ascii")
    assert "unknown" in files.refusal(table("Zoé"), "--encoding", "gzip")


@pytest.mark.parametrize(
    "content",
    [
        table("請求書の確認").encode("shift_jis"),
        table("請求書の確認x").encode("shift_jis"),
        table("Zoé").encode("utf-16")[:-1],
        table("Zoé", CHUNK_BYTES // 8).encode() + "Zoé,0.9,1\n".encode("cp1252"),
    ],
    ids=["shift-jis", "shift-jis of another length", "utf-16 cut short", "utf-8 and then windows-1252"],
)
def test_a_file_that_cannot_be_decoded_names_the_flag(files, content):
    assert "--encoding" in files.refusal(content)
