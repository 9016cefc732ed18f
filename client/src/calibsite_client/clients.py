"""The sync and async clients. They share the recording code, and differ in how they await a response."""

import asyncio
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, Self, Unpack

from calibsite_client.answers import STALE, Decision, Gate
from calibsite_client.comparison import Comparison, compare_request
from calibsite_client.connection import TIMEOUT, AsyncConnection, Connection, Server
from calibsite_client.earned import EarnedTable
from calibsite_client.errors import CalibsiteError, Unavailable
from calibsite_client.frames import Columns, Recorded, claim_requests
from calibsite_client.lists import Listing
from calibsite_client.outbox import Outbox, log
from calibsite_client.rows import CallFields, ClaimDetails, ClaimFields, OutcomeFields, claim_row, outcome_row
from calibsite_client.spool import Spool
from calibsite_client.versions import POOLED, Version, find_version
from calibsite_client.wire import Json, Request, get, post, results_of, without_nulls

BUFFER_BYTES = 32 * 1024 * 1024
GATE_WAIT = 10.0
GATE_POLL = 0.25
SAMPLE_LIMIT = 100
# Seconds for which `record` retries one batch.
PATIENCE = 30.0
DEFAULT_CLASS = "default"
REPEAT_WARNING_AFTER = 10.0

_UNSENT_MESSAGE = "Some recorded rows have not reached the server, and one of them may be a failed outcome."


class _BaseClient(ABC):
    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        agent: str | None = None,
        version: Version = None,
        timeout: float = TIMEOUT,
        buffer_bytes: int = BUFFER_BYTES,
        spool: str | os.PathLike[str] | None = None,
    ) -> None:
        """Validate the settings; send nothing.

        `url`, `key` and `version` default to CALIBSITE_URL, CALIBSITE_KEY and CALIBSITE_AGENT_VERSION.
        """
        self._server = Server.find(url, key, timeout)
        self._agent = agent
        self._version = find_version(version)
        folder = spool or os.environ.get("CALIBSITE_SPOOL")
        self._outbox = Outbox(
            self._server, buffer_bytes, timeout, Spool(folder, self._server) if folder else None
        )
        self._last_warning = "", 0.0
        self._connect()

    @abstractmethod
    def _connect(self) -> None: ...

    @property
    def dropped(self) -> int:
        """How many rows were dropped unsent. The logger `calibsite_client` says which, and why."""
        return self._outbox.dropped

    def claim(self, confidence: float | str | None, **fields: Unpack[ClaimFields]) -> str:
        """Record a claim, and return its id. None means that the agent declined. Never blocks or raises."""
        row = claim_row(self._agent, confidence, self._with_version(fields))
        self._outbox.put("claims", row)
        return str(row["id"])

    def outcome(self, id: str | int, outcome: bool | float | None, **fields: Unpack[OutcomeFields]) -> None:
        """Record how a claim turned out. None means not checked. Never blocks or raises."""
        self._outbox.put("outcomes", outcome_row(self._agent, id, outcome, fields))

    def _with_version(self, fields: Mapping[str, Any]) -> Json:
        """Add the version that made a claim. Asking about the pooled record does not change that."""
        version = fields.get("version")
        return {**fields, "version": self._version if version is None or version is POOLED else version}

    def _subject(self, agent: str | None, class_name: str | None, version: Version) -> Json:
        """Name the record that a question is about."""
        asked = self._version if version is None else None if version is POOLED else version
        return {"agent": agent or self._agent, "class": class_name, "version": asked}

    def _decide_request(
        self, confidence: float | str | None, max_error: float | None, case: Json, details: ClaimDetails
    ) -> Request:
        # A misspelt `class_name` or `verified` must not become a question about another case.
        if unknown := details.keys() - ClaimDetails.__optional_keys__:
            raise TypeError(f"decide() got an unexpected keyword argument {min(unknown)!r}")
        body = self._subject(case["agent"], case["class_name"], case["version"])
        options = {"max_error": max_error, "verified": case["verified"], "views": case["views"]}
        return post("decide", without_nulls(body | options) | {"confidence": confidence})

    def _record_decision(
        self, decision: Decision, confidence: float | str | None, case: Json, details: ClaimDetails
    ) -> None:
        """Queue the claim, if `decide` was given one, with its confidence as stated and not as capped."""
        if case["id"] is not None or details:
            fields = {**case, **details, "agent": case["agent"] or None, "action": decision.action}
            self._outbox.put("claims", claim_row(self._agent, confidence, self._with_version(fields)))

    def _sample_request(self, class_name: str | None, agent: str | None, limit: int) -> Request:
        return get("sample", {"agent": agent or self._agent, "class": class_name, "limit": str(limit)})

    def _gate_request(self, class_name: str | None, agent: str | None, version: Version) -> Request:
        return get("gate", self._subject(agent, class_name, version))

    def _earned_request(self, class_name: str | None, agent: str | None, version: Version) -> Request:
        # With no class, the route would pool the classes, and `decide` takes the default one.
        return get(
            "earned", self._subject(agent, DEFAULT_CLASS if class_name is None else class_name, version)
        )

    def _threshold_request(
        self, class_name: str | None, agent: str | None, version: Version, max_error: float | None
    ) -> Request:
        return get("threshold", self._subject(agent, class_name, version) | {"max_error": max_error})

    def _record_requests(self, data: Any, columns: Mapping[str, Columns]) -> Iterator[Request]:
        return claim_requests(data, columns, self._with_version({"agent": self._agent}))

    def _call_request(self, id: str | int, goal: Any, transcript: Any, fields: CallFields) -> Request:
        body = without_nulls({"agent": self._agent}) | without_nulls(self._with_version(fields))
        return post("calls", body | {"id": id, "goal": goal, "transcript": transcript})

    def _escalate(self, error: CalibsiteError) -> Decision:
        self._warn(f"Escalating without a decision. {error}")
        return Decision._from_error(error)

    def _close_gate(self, error: CalibsiteError) -> Gate:
        self._warn(f"Treating the gate as closed. {error}")
        return Gate._from_error(error)

    def _unknown_table(self, error: CalibsiteError) -> EarnedTable:
        self._warn(f"Treating every earned confidence as unknown. {error}")
        return EarnedTable._from_error(error)

    def _warn(self, message: str) -> None:
        """Log a warning unless it was just logged. In an outage every request fails the same way."""
        last, at = self._last_warning
        if message != last or time.monotonic() - at > REPEAT_WARNING_AFTER:
            self._last_warning = message, time.monotonic()
            log.warning(message)


class Client(_BaseClient):
    """The blocking client. Safe to share between threads, and to use after a fork."""

    def _connect(self) -> None:
        self._connection = Connection(self._server)

    def decide(
        self,
        confidence: float | str | None,
        *,
        class_name: str | None = None,
        agent: str | None = None,
        version: Version = None,
        max_error: float | None = None,
        verified: bool | None = None,
        views: Mapping[str, str] | None = None,
        id: str | int | None = None,
        **details: Unpack[ClaimDetails],
    ) -> Decision:
        """Ask whether to answer, escalate or abstain. Any error gives `escalate`, and is not raised.

        With an `id`, it also records the claim and the action returned, as `claim` would.
        """
        case: Json = {
            "agent": agent,
            "id": id,
            "class_name": class_name,
            "verified": verified,
            "views": views,
            "version": version,
        }
        try:
            request = self._decide_request(confidence, max_error, case, details)
            decision = Decision._from_json(self._connection.ask(request))
        except CalibsiteError as error:
            decision = self._escalate(error)
        self._record_decision(decision, confidence, case, details)
        return decision

    def gate(
        self,
        *,
        class_name: str | None = None,
        agent: str | None = None,
        version: Version = None,
        wait: float = GATE_WAIT,
    ) -> Gate:
        """Ask whether the agent may act without review. Never raises: any error gives a closed gate.

        Waits up to `wait` seconds for recorded rows to be sent and counted.
        """
        deadline = time.monotonic() + wait
        try:
            if not self.flush(wait):
                raise Unavailable(_UNSENT_MESSAGE)
            while True:
                gate = Gate._from_json(self._connection.ask(self._gate_request(class_name, agent, version)))
                if gate.reason != STALE or time.monotonic() >= deadline:
                    return gate
                time.sleep(GATE_POLL)
        except CalibsiteError as error:
            return self._close_gate(error)

    def earned(
        self, *, class_name: str | None = None, agent: str | None = None, version: Version = None
    ) -> EarnedTable:
        """Fetch what each stated confidence has earned. Never raises: any error gives a falsy table."""
        try:
            request = self._earned_request(class_name, agent, version)
            return EarnedTable._from_json(self._connection.ask(request))
        except CalibsiteError as error:
            return self._unknown_table(error)

    def threshold(
        self,
        *,
        class_name: str | None = None,
        agent: str | None = None,
        version: Version = None,
        max_error: float | None = None,
        wait: float = GATE_WAIT,
    ) -> Json:
        """Return the threshold for an error budget, as the API gives it. Raises Refused or Unavailable.

        Waits up to `wait` seconds for the server to count what was just recorded, and is then `stale`.
        """
        self._send_recorded()
        deadline = time.monotonic() + wait
        request = self._threshold_request(class_name, agent, version, max_error)
        while (answer := self._connection.ask(request)).get(STALE) and time.monotonic() < deadline:
            time.sleep(GATE_POLL)
        return answer

    def report(
        self,
        *,
        class_name: str | None = None,
        agent: str | None = None,
        version: Version = None,
        **options: Any,
    ) -> Json:
        """Return the curve, scores and verdicts, as the API gives them. Raises Refused or Unavailable.

        `options` are the API's: `since`, `until`, `tag` and `bins`.
        """
        self._send_recorded()
        request = get("report", self._subject(agent, class_name, version) | options)
        return self._connection.ask(request)

    def claims(
        self,
        *,
        class_name: str | None = None,
        agent: str | None = None,
        version: Version = None,
        limit: int | None = None,
        **filters: Any,
    ) -> list[Json]:
        """Return the claims that the API's `filters` select, oldest first. Raises Refused or Unavailable."""
        self._send_recorded()
        return self._collect(Listing("claims", self._subject(agent, class_name, version) | filters, limit))

    def alerts(
        self,
        *,
        class_name: str | None = None,
        agent: str | None = None,
        limit: int | None = None,
        **filters: Any,
    ) -> list[Json]:
        """Return the alerts that the API's `filters` select, oldest first. Raises Refused or Unavailable.

        The client's version is no filter, since an alert about all versions together may stop it too.
        """
        return self._collect(Listing("alerts", self._subject(agent, class_name, POOLED) | filters, limit))

    def record(self, data: Any, /, **columns: Columns) -> Recorded:
        """Store each row of a DataFrame as a claim, and wait for it. Raises Refused or Unavailable.

            calib.record(frame, confidence="p", outcome="correct", id="question", tags=["prompt"])

        Each keyword is a field of a claim, and names its column. A column that has a field's name needs none.
        """
        recorded = Recorded()
        for request in self._record_requests(data, columns):
            with recorded._naming_rows():
                recorded._add(self._connection.insist(request, PATIENCE))
        return recorded

    def sample(
        self, *, class_name: str | None = None, agent: str | None = None, limit: int = SAMPLE_LIMIT
    ) -> list[Json]:
        """Return the next drawn claims to review, without their confidence. Raises Refused or Unavailable.

        Recorded rows are sent first, so that a claim which was just reviewed does not come back.
        """
        self._send_recorded()
        return results_of(self._connection.ask(self._sample_request(class_name, agent, limit)))

    def compare(
        self,
        baseline: str | None = None,
        candidate: str | None = None,
        *,
        class_name: str | None = None,
        agent: str | None = None,
        candidate_agent: str | None = None,
        margin: float | None = None,
        max_error: float | None = None,
    ) -> Comparison:
        """Judge the version `candidate` against `baseline`, or `candidate_agent` against this agent.

        Recorded rows are sent first. Raises Refused or Unavailable, so that no fault reads as a pass.
        """
        self._send_recorded()
        request = compare_request(
            agent=agent or self._agent,
            class_name=class_name,
            baseline=baseline,
            candidate=candidate,
            candidate_agent=candidate_agent,
            margin=margin,
            max_error=max_error,
        )
        return Comparison._from_json(self._connection.ask(request))

    def audit_call(
        self, id: str | int, *, goal: Any = None, transcript: Any, **fields: Unpack[CallFields]
    ) -> Json:
        """Store a voice call, and return its audit card. Raises Refused or Unavailable.

        `goal` may be left out if `transcript` is a platform's result that includes it.
        """
        return self._connection.ask(self._call_request(id, goal, transcript, fields))

    def flush(self, timeout: float = TIMEOUT) -> bool:
        """Wait until every row recorded so far is stored or dropped. False if time ran out first."""
        return self._outbox.flush(timeout)

    def close(self) -> None:
        """Flush, and drop what is still unsent after the client's timeout. Also runs at exit."""
        self._outbox.close()
        self._connection.close()

    def _send_recorded(self) -> None:
        if not self.flush(self._server.timeout):
            raise Unavailable(_UNSENT_MESSAGE)

    def _collect(self, listing: Listing) -> list[Json]:
        while listing.request:
            listing.add(self._connection.ask(listing.request))
        return listing.items

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncClient(_BaseClient):
    """The client for asyncio. `claim` and `outcome` never block, so they are not awaited."""

    def _connect(self) -> None:
        self._connection = AsyncConnection(self._server)

    async def decide(
        self,
        confidence: float | str | None,
        *,
        class_name: str | None = None,
        agent: str | None = None,
        version: Version = None,
        max_error: float | None = None,
        verified: bool | None = None,
        views: Mapping[str, str] | None = None,
        id: str | int | None = None,
        **details: Unpack[ClaimDetails],
    ) -> Decision:
        """Async version of Client.decide."""
        case: Json = {
            "agent": agent,
            "id": id,
            "class_name": class_name,
            "verified": verified,
            "views": views,
            "version": version,
        }
        try:
            request = self._decide_request(confidence, max_error, case, details)
            decision = Decision._from_json(await self._connection.ask(request))
        except CalibsiteError as error:
            decision = self._escalate(error)
        self._record_decision(decision, confidence, case, details)
        return decision

    async def gate(
        self,
        *,
        class_name: str | None = None,
        agent: str | None = None,
        version: Version = None,
        wait: float = GATE_WAIT,
    ) -> Gate:
        """Async version of Client.gate."""
        deadline = time.monotonic() + wait
        try:
            if not await self.flush(wait):
                raise Unavailable(_UNSENT_MESSAGE)
            while True:
                gate = Gate._from_json(
                    await self._connection.ask(self._gate_request(class_name, agent, version))
                )
                if gate.reason != STALE or time.monotonic() >= deadline:
                    return gate
                await asyncio.sleep(GATE_POLL)
        except CalibsiteError as error:
            return self._close_gate(error)

    async def earned(
        self, *, class_name: str | None = None, agent: str | None = None, version: Version = None
    ) -> EarnedTable:
        """Async version of Client.earned."""
        try:
            request = self._earned_request(class_name, agent, version)
            return EarnedTable._from_json(await self._connection.ask(request))
        except CalibsiteError as error:
            return self._unknown_table(error)

    async def threshold(
        self,
        *,
        class_name: str | None = None,
        agent: str | None = None,
        version: Version = None,
        max_error: float | None = None,
        wait: float = GATE_WAIT,
    ) -> Json:
        """Async version of Client.threshold."""
        await self._send_recorded()
        deadline = time.monotonic() + wait
        request = self._threshold_request(class_name, agent, version, max_error)
        while True:
            answer = await self._connection.ask(request)
            if not answer.get(STALE) or time.monotonic() >= deadline:
                return answer
            await asyncio.sleep(GATE_POLL)

    async def report(
        self,
        *,
        class_name: str | None = None,
        agent: str | None = None,
        version: Version = None,
        **options: Any,
    ) -> Json:
        """Async version of Client.report."""
        await self._send_recorded()
        request = get("report", self._subject(agent, class_name, version) | options)
        return await self._connection.ask(request)

    async def claims(
        self,
        *,
        class_name: str | None = None,
        agent: str | None = None,
        version: Version = None,
        limit: int | None = None,
        **filters: Any,
    ) -> list[Json]:
        """Async version of Client.claims."""
        await self._send_recorded()
        return await self._collect(
            Listing("claims", self._subject(agent, class_name, version) | filters, limit)
        )

    async def alerts(
        self,
        *,
        class_name: str | None = None,
        agent: str | None = None,
        limit: int | None = None,
        **filters: Any,
    ) -> list[Json]:
        """Async version of Client.alerts."""
        return await self._collect(
            Listing("alerts", self._subject(agent, class_name, POOLED) | filters, limit)
        )

    async def record(self, data: Any, /, **columns: Columns) -> Recorded:
        """Async version of Client.record."""
        recorded = Recorded()
        for request in self._record_requests(data, columns):
            with recorded._naming_rows():
                recorded._add(await self._connection.insist(request, PATIENCE))
        return recorded

    async def sample(
        self, *, class_name: str | None = None, agent: str | None = None, limit: int = SAMPLE_LIMIT
    ) -> list[Json]:
        """Async version of Client.sample."""
        await self._send_recorded()
        return results_of(await self._connection.ask(self._sample_request(class_name, agent, limit)))

    async def compare(
        self,
        baseline: str | None = None,
        candidate: str | None = None,
        *,
        class_name: str | None = None,
        agent: str | None = None,
        candidate_agent: str | None = None,
        margin: float | None = None,
        max_error: float | None = None,
    ) -> Comparison:
        """Async version of Client.compare."""
        await self._send_recorded()
        request = compare_request(
            agent=agent or self._agent,
            class_name=class_name,
            baseline=baseline,
            candidate=candidate,
            candidate_agent=candidate_agent,
            margin=margin,
            max_error=max_error,
        )
        return Comparison._from_json(await self._connection.ask(request))

    async def audit_call(
        self, id: str | int, *, goal: Any = None, transcript: Any, **fields: Unpack[CallFields]
    ) -> Json:
        """Async version of Client.audit_call."""
        return await self._connection.ask(self._call_request(id, goal, transcript, fields))

    async def flush(self, timeout: float = TIMEOUT) -> bool:
        """Async version of Client.flush."""
        return await asyncio.to_thread(self._outbox.flush, timeout)

    async def close(self) -> None:
        """Async version of Client.close."""
        await asyncio.to_thread(self._outbox.close)
        await self._connection.close()

    async def _send_recorded(self) -> None:
        if not await self.flush(self._server.timeout):
            raise Unavailable(_UNSENT_MESSAGE)

    async def _collect(self, listing: Listing) -> list[Json]:
        while listing.request:
            listing.add(await self._connection.ask(listing.request))
        return listing.items

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
