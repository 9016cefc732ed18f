import numpy as np
import pytest

from monitor.core.errors import BadInput
from monitor.stats.bins import STANDARD, parse_bins
from monitor.stats.table import ValueTable


def bins_for(spec, confidence=()):
    table = ValueTable.of(np.array(confidence, dtype=float), np.ones(len(confidence)))
    bins = parse_bins(spec)(table)
    return bins.edges, bins.totals(table).n.tolist()


def test_each_tenth_falls_in_its_own_bin_and_the_last_holds_one():
    assert bins_for("10", [tenth * 0.1 for tenth in range(11)])[1] == [1] * 9 + [2]


def test_float_noise_does_not_move_a_claim_across_an_edge():
    assert STANDARD.index([0.7000000000000001, 0.7, 0.6999999999999999, 0.699999]).tolist() == [4, 4, 4, 3]


@pytest.mark.parametrize("spec", ["0.5,0.9", "0,0.5,0.9,1", "[0, 0.5, 0.9, 1.0]", " .5 .9 "])
def test_edges_may_be_written_with_or_without_their_ends(spec):
    assert bins_for(spec)[0] == (0, 0.5, 0.9, 1)


def test_equal_counts():
    assert bins_for("Q4", np.linspace(0, 1, 100))[1] == [25] * 4


def test_equal_counts_never_split_equal_confidences():
    assert bins_for("q4", [0.9] * 12)[1] == [12]
    assert bins_for("q4", [0.5] * 90 + [1.0] * 10)[1] == [90, 10]
    assert bins_for("q4")[1] == [0]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("0", "from 1 to 100"),
        ("101", "from 1 to 100"),
        ("q0", "from 1 to 100"),
        pytest.param("9" * 5000, "from 1 to 100", id="endless count"),
        ("", "Cannot read"),
        ("ten", "Cannot read"),
        ("0.5,,0.9", "Cannot read"),
        ("-3", "from 0 to 1"),
        ("50,90", "from 0 to 1"),
        ("0.5,nan", "from 0 to 1"),
        ("0.9,0.5", "must rise"),
        ("0.5,0.5", "must rise"),
        pytest.param(",".join(str(i / 200) for i in range(200)), "limit is 100", id="many edges"),
    ],
)
def test_a_bad_option_names_its_cause(spec, cause):
    with pytest.raises(BadInput, match=cause):
        parse_bins(spec)
