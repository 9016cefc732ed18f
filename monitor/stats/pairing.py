"""Matches the claims of a baseline and a candidate that are about the same case."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any, Literal

import numpy as np

from monitor.stats.arrays import Flags, Floats, Ints

PairedOn = Literal["case_id", "id"]

NO_KEY = 0
# The id that a file's row gets if it has none. It hashes the row's confidence, so two rows that share one
# are not the same case.
GENERATED_ID = re.compile(r"[0-9a-f]{20}([0-9a-f]{16})?-\d+")


def pairing_keys(class_name: str, case_id: str | None, claim_id: str) -> tuple[int, int]:
    """Return a claim's `case_key` and `id_key`: hashes, so that a million claims take little memory."""
    return (
        _hash(f"case\0{class_name}\0{case_id}") if case_id else NO_KEY,
        NO_KEY if GENERATED_ID.fullmatch(claim_id) else _hash(f"id\0{class_name}\0{claim_id}"),
    )


@dataclass(frozen=True, eq=False)
class Side:
    """One side's claims, oldest first, without those that are excluded, repeats or outside the sample.

    Attributes:
        case_key, id_key: From `pairing_keys`.
        classes: Indexes into `class_names`.
        outcome: NaN unless the claim is scored.
        weight: How many claims each stands for.
        row: Any number by which the caller can find the claim again.
    """

    case_key: Ints
    id_key: Ints
    classes: Ints
    confidence: Floats
    outcome: Floats
    abstained: Flags
    weight: Floats
    row: Ints
    class_names: Sequence[str]

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, rows: Flags | Ints) -> "Side":
        arrays: dict[str, Any] = {
            name: one[rows] for name, one in vars(self).items() if isinstance(one, np.ndarray)
        }
        return replace(self, **arrays)

    @property
    def scored(self) -> Flags:
        return ~np.isnan(self.outcome)

    @property
    def settled(self) -> Flags:
        """Which claims wait for nothing: the scored ones, and abstentions."""
        return self.scored | self.abstained

    def one_per_case(self) -> "Side":
        """Keep each case's latest settled claim, or else its latest.

        Elsewhere a case counts afresh after a week. Here a weekly run of one test set would then count each
        question many times.
        """
        order = np.lexsort((self.settled, self.case_key))
        keys = self.case_key[order]
        is_last = np.r_[keys[1:] != keys[:-1], True][: len(keys)]
        return self[np.sort(order[is_last | (keys == NO_KEY)])]

    def by_class(self) -> dict[str, Ints]:
        """Return the positions of each class's claims."""
        order = np.argsort(self.classes, kind="stable")
        found, starts = np.unique(self.classes[order], return_index=True)
        return dict(zip((self.class_names[at] for at in found), np.split(order, starts)[1:], strict=True))


def paired_on(baseline: Side, candidate: Side) -> PairedOn:
    return "case_id" if baseline.case_key.any() and candidate.case_key.any() else "id"


def match(baseline: Side, candidate: Side, on: PairedOn) -> tuple[Side, Side]:
    """Return the cases that both sides have, in the same order. Each side must have one claim per case."""
    first, second = (
        np.where(side.case_key == NO_KEY, side.id_key, side.case_key) if on == "case_id" else side.id_key
        for side in (baseline, candidate)
    )
    keys, in_first, in_second = np.intersect1d(first, second, return_indices=True)
    return baseline[in_first[keys != NO_KEY]], candidate[in_second[keys != NO_KEY]]


def _hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest(), signed=True)
