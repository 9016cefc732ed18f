"""Reads a page's filters from its address."""

from contextlib import suppress

from django.http import QueryDict

from monitor.claims.query import Schema, parse_query


def read_filters(schema: type[Schema], query: QueryDict) -> Schema:
    """Parse the parameters that `schema` knows. The others are the page's own, such as its page number."""
    given = {name: query.getlist(name)[None if name == "tag" else -1 :] for name in schema.model_fields}
    # In a page's address, max_confidence is a bin's upper edge, which is left out unless it is 1.
    with suppress(LookupError, ValueError):
        if float(given["max_confidence"][0]) < 1:
            given["below_confidence"] = given.pop("max_confidence")
    return parse_query(schema, given.items())
