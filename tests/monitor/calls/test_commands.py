"""`calibsite audit` and `calibsite craft`."""

import json

import pytest

from calibsite.cli import main
from monitor.core import limits

GOAL = "The charge is €45."
TURNS = [{"speaker": "agent", "text": "It’s about €45. Parking is €3."}, {"speaker": "user", "text": "Fine."}]
TEXT = "[00:00:00] BOT: It’s about €45. Parking is €3.\r\n[00:00:04] USER: Fine.\r\n"


@pytest.fixture
def audit(tmp_path, capsys):
    def run(transcript, *options, goal=GOAL, encoding="utf-8"):
        (tmp_path / "call").write_bytes(transcript.encode(encoding))
        (tmp_path / "goal").write_bytes(goal.encode(encoding))
        status = main(
            ["audit", "--transcript", f"{tmp_path}/call", "--goal-file", f"{tmp_path}/goal", *options]
        )
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "transcript",
    [TEXT, json.dumps({"transcript": TURNS}, ensure_ascii=False), "\n".join(map(json.dumps, TURNS))],
    ids=["text", "json", "jsonl"],
)
def test_a_file_is_read_in_any_supported_format_and_encoding(audit, transcript, encoding):
    status, out, _ = audit(transcript, "--json", encoding=encoding)
    card = json.loads(out)
    assert (status, card["verdict"], card["over_assertions"][0]["value"]) == (0, "MIXED", "€3")


def test_the_text_card_quotes_each_flag_and_escapes_control_characters(audit):
    _, out, _ = audit("BOT: It is \x1b[2J €3, call 202-555-0142.")
    assert out.startswith("OVERASSERTIVE")
    assert r'"It is \x1b[2J €3, call [masked]."' in out
    assert "verify this" in out


@pytest.mark.parametrize(
    ("transcript", "cause"),
    [
        ("NURSE: Hello.", "unknown speaker 'NURSE'"),
        ('{"transcript": [', "not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        ("BOT: " + "a" * limits.TRANSCRIPT_BYTES, "limit is 2 MB"),
    ],
    ids=["speaker", "json", "depth", "size"],
)
def test_bad_input_exits_2_with_its_cause(audit, transcript, cause):
    status, out, error = audit(transcript)
    assert (status, out) == (2, "")
    assert cause in error


def test_a_call_e_result_is_both_the_transcript_and_the_goal(audit):
    result = json.dumps({"task": GOAL, "recipients": [{"attempts": [{"transcript_turns": TURNS}]}]})
    assert audit(result, goal=result) == audit(TEXT)


def test_what_craft_prints_is_a_goal_file(audit, tmp_path, capsys):
    (tmp_path / "draft").write_text(GOAL, "utf-8")
    assert main(["craft", "--goal-file", f"{tmp_path}/draft"]) == 0
    crafted = capsys.readouterr().out
    assert json.loads(crafted)["goal_facts"] == [{"kind": "amount", "value": "€45", "meaning": "45 euros"}]
    assert audit(TEXT, goal=crafted) == audit(TEXT)
