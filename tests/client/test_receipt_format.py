"""Parsing a receipt and its command lines."""

from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calibsite_client.receipts.markdown import Malformed
from calibsite_client.receipts.receipt import class_from_id, parse_receipt
from tests.client.projects import receipt_text

PLAIN = receipt_text("pytest tests/test_retry.py -q", change_class="bugfix")


def parse(text):
    return parse_receipt(text if isinstance(text, bytes) else text.encode(), Path("0042-retry.md"))


def measures(*lines):
    return parse(receipt_text(*lines)).claim.measures


@pytest.mark.parametrize(
    "variant",
    [
        PLAIN.replace("\n", "\r\n"),
        "\ufeff" + PLAIN,
        *(("\ufeff" + PLAIN.replace("\n", "\r\n")).encode(order) for order in ("utf-16-le", "utf-16-be")),
        PLAIN.replace("How measured", "HOW MEASURED")
        .replace("Verdict", "verdict")
        .replace("## Conf", "## CONF"),
        PLAIN.replace("change_class", "Change class").replace("bugfix", "`Bugfix`"),
        PLAIN.replace("```bash", "```"),
        PLAIN.replace("```bash", "```sh"),
        PLAIN.replace("`improvement`", "Improvement, and no regression"),
        PLAIN + "\n## Reasoning\n\n### Confidence\n\n0.1\n\n```bash\npython never.py\n```\n",
        *(
            PLAIN.replace("0.9", same)
            for same in ("90%", "90 %", ".9", "**0.90**", "0.9 - 3 tests cover it", "0.9.")
        ),
    ],
    ids=lambda variant: "",
)
def test_equivalent_spellings_parse_the_same(variant):
    receipt = parse(variant)
    assert receipt == parse(PLAIN)
    assert (receipt.id, receipt.verdict) == ("0042-retry", "improvement")
    assert (receipt.claim.confidence, receipt.claim.class_name) == (0.9, "bugfix")


@pytest.mark.parametrize(("written", "value"), [("0", 0), ("1", 1), ("1.0", 1), ("1%", 0.01), ("57%", 0.57)])
def test_a_confidence_is_read_from_0_to_1(written, value):
    assert parse(receipt_text(confidence=written)).claim.confidence == value


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (PLAIN.replace("0.9", "85"), 15, "Did you mean 85%"),
        *((PLAIN.replace("0.9", bad), 15, "outside 0 to 1") for bad in ("-0.1", "120%", "1.5")),
        *(
            (PLAIN.replace("0.9", bad), 15, "not a confidence")
            for bad in ("high", "NaN", "0,9", "1/2", "0.8-0.9", "0.8 - 0.9", "80% to 90%", "1e-1", "1 in 10")
        ),
        (PLAIN.replace("0.9", ""), 13, "'## Confidence' is empty"),
        (PLAIN.replace("## Confidence", "## Certainty"), 1, "'## Confidence' is missing"),
        (PLAIN + "## Confidence\n0.5\n", 20, "already a heading on line 13"),
        (PLAIN.replace("improvement", "better"), 11, "not a verdict"),
        (
            PLAIN.replace("improvement", "improvement | parity | regression | not_applicable"),
            11,
            "not a verdict",
        ),
        (PLAIN.replace("bugfix", "bug fix"), 19, "one word"),
        (PLAIN.replace("```\n", ""), 5, "never closed"),
        (PLAIN.replace("0.9", "<!-- 0.9"), 15, "never closed"),
        (PLAIN.encode().replace(b"bugfix", b"caf\xe9"), 19, "not UTF-8"),
        (PLAIN.encode("utf-8-sig").replace(b"bugfix", b"\xe9"), 19, "not UTF-8"),
        (PLAIN.encode("utf-16")[:-3], 19, "not UTF-8 or UTF-16"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_malformed_receipt_gets_its_file_line_and_cause(text, line, cause):
    with pytest.raises(Malformed, match=f"^0042-retry.md:{line}: .*{cause}"):
        parse(text)


def test_not_applicable_claims_nothing_and_needs_no_confidence():
    assert parse("## Verdict\n`not_applicable`\n").claim is None


@pytest.mark.parametrize(
    ("receipt_id", "name"),
    [
        ("0001-Fix-paper", "research"),
        ("0002-gate-hotfix", "bugfix"),
        ("0003-env-hook", "tooling"),
        ("0004-parity", "config"),
        ("0005-speed", "unclassified"),
    ],
)
def test_the_first_group_with_a_word_in_the_name_gives_the_class(receipt_id, name):
    assert class_from_id(receipt_id) == name


def test_it_parses_variables_comments_and_continued_lines():
    found = measures(
        "## Confidence is only a comment here",
        'export A="one two" B=2',
        "B=3 pytest tests/a.py \\",
        "    -k 'x or y'  # the author's note; with a | in it",
        'python3 -c "import a; assert a.n > 1"',
        "pytest tests/a.py::test_pipe[a|b]",
        "bash scripts/check.sh",
    )
    assert not found.bad_lines
    assert [(command.line.number, command.argv, command.env["B"]) for command in found.commands] == [
        (8, ("pytest", "tests/a.py", "-k", "x or y"), "3"),
        (10, ("python3", "-c", "import a; assert a.n > 1"), "2"),
        (11, ("pytest", "tests/a.py::test_pipe[a|b]"), "2"),
        (12, ("bash", "scripts/check.sh"), "2"),
    ]
    assert found.commands[0].env["A"] == "one two"


@pytest.mark.parametrize(
    "rest", [" | tail", " > out", " >> out", " < in", " && x", " || x", " ; x", "; x", " 2>&1"]
)
def test_a_shell_operator_fails_the_claim(rest):
    [bad] = measures(f"python -c 'pass'{rest}").bad_lines
    assert bad.fails
    assert "into a script" in bad.cause


@pytest.mark.parametrize(
    "line",
    [
        "npm test",
        "source check.sh",
        "uv run pytest",
        "bash -c true",
        "python",
        "A=1",
        "export A",
        "pytest 'a",
    ],
)
def test_an_unsupported_line_is_reported(line):
    [bad] = measures("pytest", line).bad_lines
    assert (bad.line.number, bad.line.text, bad.fails) == (7, line, False)


@pytest.mark.parametrize(
    "line",
    ["set -euo pipefail", 'cd "$(git rev-parse --show-toplevel)"', "echo -m pytest", ". .venv/bin/activate"],
)
def test_shell_setup_is_skipped(line):
    found = measures(line, "pytest")
    assert ([each.text for each in found.skipped], len(found.commands), found.bad_lines) == ([line], 1, [])


@pytest.mark.parametrize("launcher", ["uv run python", ".venv/bin/python", "python3.12", "coverage run"])
def test_a_launcher_before_m_pytest_is_replaced(launcher):
    [command] = measures(f"A=1 {launcher} -m pytest tests/a.py -m slow").commands
    assert command.argv == ("python3", "-m", "pytest", "tests/a.py", "-m", "slow")
    assert (command.env, command.pytest_arguments) == ({"A": "1"}, ("tests/a.py", "-m", "slow"))


def test_only_bash_sh_and_unmarked_blocks_are_run():
    found = measures("pytest a", "```", "```text", "3 passed", "```", "#### More", "```shell", "pytest b")
    assert [command.line.text for command in found.commands] == ["pytest a"]
    assert [bad.line.text for bad in found.bad_lines] == ["pytest b"]
    nothing = measures("Not measured: only the docs change")
    assert nothing.commands == nothing.bad_lines == []


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.integers(0, len(PLAIN)), st.text("`#\\'\"\n\r\0 []<!->|=%.-19aé", max_size=8))
def test_a_damaged_receipt_is_read_or_refused(place, damage):
    with suppress(Malformed):
        claim = parse(PLAIN[:place] + damage + PLAIN[place:]).claim
        assert 0 <= claim.confidence <= 1
