"""Rows with known counts. It needs no Django, so scripts can use it too."""


def tallied(*groups):
    """Rows from (confidence, held, n) triples."""
    return [{"confidence": c, "outcome": i < held} for c, held, n in groups for i in range(n)]
