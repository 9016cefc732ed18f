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
NO_FILE = 0
# The id that a file's row gets if it has none. It hashes the row's confidence, so two rows that share one
# are not the same case.
GENERATED_ID = re.compile(r"[0-9a-f]{20}([0-9a-f]{16})?-\d+")


def pairing_keys(class_name: str, case_id: str | None, claim_id: str) -> tuple[int, int]:
    """Return a claim's `case_key` and `id_key`: hashes, so that a million claims take little memory."""
    return (
        _hash(f"{class_name}\0{case_id}") if case_id else NO_KEY,
        NO_KEY if GENERATED_ID.fullmatch(claim_id) else _hash(f"{class_name}\0{claim_id}"),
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
        file: A number for the file that each came from, or NO_FILE. None if the side is one file.
        repeats: How many claims were left out because another of their case counts.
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
    file: Ints | None = None
    repeats: int = 0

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
        kept = np.sort(order[is_last | (keys == NO_KEY)])
        return replace(self[kept], repeats=self.repeats + len(self) - len(kept))

    def keys(self, on: PairedOn) -> Ints:
        """Return what each claim pairs on. On `case_id`, a claim that has none uses its id."""
        if on == "id":
            return self.id_key
        # An id must not take the place of a case with the same name.
        ids = np.where(np.isin(self.id_key, self.case_key), NO_KEY, self.id_key)
        return np.where(self.case_key == NO_KEY, ids, self.case_key)

    def by_class(self) -> dict[str, Ints]:
        """Return the positions of each class's claims."""
        order = np.argsort(self.classes, kind="stable")
        found, starts = np.unique(self.classes[order], return_index=True)
        return dict(zip((self.class_names[at] for at in found), np.split(order, starts)[1:], strict=True))


def paired_on(baseline: Side, candidate: Side) -> PairedOn:
    """If only one side has case ids, the other's ids may match those or its ids. Take what pairs more."""
    if baseline.case_key.any() == candidate.case_key.any():
        return "case_id" if baseline.case_key.any() else "id"
    by_case, by_id = match(baseline, candidate, "case_id")[0], match(baseline, candidate, "id")[0]
    return "case_id" if len(by_case) > len(by_id) else "id"


def match(baseline: Side, candidate: Side, on: PairedOn) -> tuple[Side, Side]:
    """Return the cases that both sides have, in the same order. Each side must have one claim per case."""
    keys, in_first, in_second = np.intersect1d(baseline.keys(on), candidate.keys(on), return_indices=True)
    return baseline[in_first[keys != NO_KEY]], candidate[in_second[keys != NO_KEY]]


def _hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest(), signed=True)
