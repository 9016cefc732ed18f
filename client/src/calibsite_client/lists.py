"""Pages through the API's lists, for both the sync and async clients."""

import httpx

from calibsite_client.wire import Json, Request, get, results_of

PAGE_ITEMS = 1_000


class Listing:
    """Collects a list. Send `request` and `add` the response, until `request` is None."""

    def __init__(self, route: str, query: Json, limit: int | None) -> None:
        self.items: list[Json] = []
        self._route, self._query, self._limit = route, query, limit
        self.request = self._page(None)

    def add(self, page: Json) -> None:
        self.items += results_of(page)
        # Only the cursor is taken. Behind a proxy, the link's host may be one that must not get the key.
        self.request = self._page(httpx.URL(page["next"]).params["after"]) if page.get("next") else None

    def _page(self, after: str | None) -> Request | None:
        size = PAGE_ITEMS if self._limit is None else min(PAGE_ITEMS, self._limit - len(self.items))
        return get(self._route, self._query | {"limit": size, "after": after}) if size > 0 else None
