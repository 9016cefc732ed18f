"""What agents claimed, and how it turned out."""

from datetime import datetime, timedelta
from enum import IntFlag

from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from monitor.core.current_project import current_project
from monitor.core.limits import NAME_CHARS
from monitor.core.times import EPOCH
from monitor.models.fields import InstantField, OrderedJSONField
from monitor.models.projects import Project
from monitor.reporting.phrases import segment_name


class Agent(models.Model):
    project = models.ForeignKey(Project, models.PROTECT, default=current_project, related_name="agents")
    name = models.CharField(max_length=NAME_CHARS)
    synthetic = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    archived_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "project"], name="one_agent_per_name")]

    def __str__(self) -> str:
        return self.name


class SegmentQuerySet(models.QuerySet["Segment"]):
    def classes(self) -> "SegmentQuerySet":
        return self.filter(class_name__isnull=False)

    def with_claims(self) -> "SegmentQuerySet":
        """Keep only classes that have a claim. One may exist for its policy alone."""
        return self.filter(models.Exists(Claim.objects.filter(segment=models.OuterRef("pk"))))

    def wholes(self) -> "SegmentQuerySet":
        """Keep only agents' aggregates."""
        return self.filter(class_name__isnull=True)


class _PooledOnly(models.Manager["Segment"]):
    def get_queryset(self) -> models.QuerySet["Segment"]:
        return super().get_queryset().filter(agent_version=None)


PooledSegments = _PooledOnly.from_queryset(SegmentQuerySet)


class News(IntFlag):
    """What a segment's writes have brought since it was last taken for a check. The larger is more urgent."""

    # New live claims. With no other flag, none has an outcome.
    CLAIMS = 0
    OUTCOMES = 1
    FAILURES = 2
    # Anything else, such as a correction, a load or a change of policy. Only a full check can judge it.
    OTHER = 4
    # Enough failures at once to raise an alert by themselves.
    ALARM = 8


class Segment(models.Model):
    """One class of one agent or, with no class name, the agent's aggregate over all its classes.

    Each pools all versions of the agent, and has a twin for each version: that version's own record.
    `objects` gives only the pooled segments, and `with_versions` gives the twins too.

    The row is also its own entry in both work queues: see `monitor.claims.freshness`.
    """

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="segments")
    class_name = models.CharField(max_length=NAME_CHARS, null=True)  # noqa: DJ001

    # Both null unless this is one version's record. Its claims are then stored under the `pooled` class.
    agent_version = models.CharField(max_length=NAME_CHARS, null=True)  # noqa: DJ001
    pooled = models.ForeignKey("self", models.CASCADE, null=True, related_name="versions")
    has_versions = models.BooleanField(default=False)
    # Of a version: when it first reached the server, and the rest as of its last refresh.
    created_at = models.DateTimeField(null=True)
    first_claim_at = models.DateTimeField(null=True)
    last_claim_at = models.DateTimeField(null=True)
    retired = models.BooleanField(default=False)

    # Claims made before these times no longer feed the inversion and the drift detector.
    restarted_at = models.DateTimeField(null=True)
    drift_baseline_at = models.DateTimeField(null=True)
    # When stored outcomes last changed, by a load or a correction.
    revised_at = models.DateTimeField(null=True)
    # How many outcomes came before each full alert window: see `monitor.alerts.windows`.
    window_marks = models.JSONField(null=True)

    # The safety queue. Each write raises `version`, by at least the number of its claims.
    version = models.BigIntegerField(default=0)
    news = models.IntegerField(default=News.OTHER.value, db_default=News.OTHER.value)
    stale_since = models.DateTimeField(null=True, db_index=True)
    revisit_at = models.DateTimeField(null=True, db_index=True)
    # No worker takes it sooner: a lease while one works, then a pause or a back-off.
    not_before = models.DateTimeField(default=EPOCH)
    # A fencing token. It goes up each time the segment is taken, and only its latest holder may commit.
    turn = models.BigIntegerField(default=0)
    attempts = models.IntegerField(default=0)
    failure = models.TextField(default="")

    # The same for the report queue, which a check puts the segment in.
    report_version = models.BigIntegerField(default=0, db_default=0)
    report_stale_since = models.DateTimeField(null=True, db_index=True)
    report_not_before = models.DateTimeField(default=EPOCH, db_default=EPOCH)
    report_turn = models.BigIntegerField(default=0, db_default=0)
    report_attempts = models.IntegerField(default=0, db_default=0)
    report_failure = models.TextField(default="", db_default="")
    # Somebody is waiting for it.
    report_wanted = models.BooleanField(default=False, db_default=False)

    # First, which makes it the default: dumps and related managers must leave no row out.
    with_versions = SegmentQuerySet.as_manager()
    objects = PooledSegments()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["agent", "class_name"], condition=Q(agent_version=None), name="one_segment_per_class"
            ),
            models.UniqueConstraint(
                fields=["agent"], condition=Q(class_name=None, agent_version=None), name="one_whole_per_agent"
            ),
            models.UniqueConstraint(fields=["pooled", "agent_version"], name="one_segment_per_version"),
        ]
        indexes = [models.Index(fields=["agent", "agent_version"], name="segment_by_version")]

    def __str__(self) -> str:
        return segment_name(self.agent.name, self.class_name, self.agent_version)

    @property
    def pooled_pk(self) -> int:
        """The id of the same class or aggregate over all versions, which may be its own."""
        return self.pooled_id or self.pk

    @property
    def is_whole(self) -> bool:
        """Whether this is an agent's aggregate."""
        return self.class_name is None


class LoadQuerySet(models.QuerySet["Load"]):
    def running(self, now: datetime) -> "LoadQuerySet":
        return self.filter(finished_at=None, lease_until__gt=now)


class Load(models.Model):
    """One import. While its lease runs, alerts and decisions on its segments wait for the rest of it."""

    LEASE = timedelta(seconds=30)

    project = models.ForeignKey(Project, models.CASCADE, default=current_project, related_name="loads")
    source = models.TextField()
    digest = models.CharField(max_length=64, default="", db_index=True)
    actor = models.TextField(default="")
    # Also the claim time of rows that have none.
    started_at = models.DateTimeField(default=timezone.now)
    lease_until = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    summary = models.JSONField(default=dict)
    segments = models.ManyToManyField(Segment, related_name="loads")

    objects = LoadQuerySet.as_manager()

    def __str__(self) -> str:
        return self.source


class Status(models.TextChoices):
    """Where a claim stands. Only resolved claims are scored."""

    RESOLVED = "resolved"
    PENDING = "pending"
    UNCHECKED = "unchecked", "Not checked"
    ABSTAINED = "abstained"
    EXCLUDED = "excluded"
    # It has a result that does not count: a complaint, or one that is no review of a drawn claim.
    VOLUNTEERED = "volunteered", "Outside the sample"
    REPEAT = "repeat", "Repeat of a case"


class ClaimAction(models.TextChoices):
    """What was done with a claim."""

    ANSWER = "answer"
    ESCALATE = "escalate"
    ABSTAIN = "abstain"


# The claims that can be evidence, once checked.
REVIEWABLE = (Status.RESOLVED, Status.PENDING, Status.UNCHECKED, Status.VOLUNTEERED)
# The claims in the review sample. A repeat has a rank too, which applies only if it comes to count.
DRAWN = Q(sample_rank__lt=1, is_repeat=False)
# True of every claim. Only a query that says it can use the index `claim_arrival`. SQLite would otherwise
# prefer that narrow index to the others, and read a whole class through it.
IN_ARRIVAL_ORDER = ~Q(external_id="")
# The scored claims that did not wholly hold, and by how much each fell short of what it stated.
FAILED = Q(status=Status.RESOLVED, outcome__lt=1)
SHORTFALL = F("confidence") - F("confidence") * F("outcome")


class Claim(models.Model):
    """A claim, with a copy of the outcome that counts. The primary key is the order of arrival."""

    # Neither needs an index of its own: each leads one below. The segment's constraint already proves that
    # the agent exists, and PostgreSQL would run a query for each new row to prove it again.
    agent = models.ForeignKey(
        Agent, models.CASCADE, related_name="claims", db_index=False, db_constraint=False
    )
    segment = models.ForeignKey(Segment, models.CASCADE, related_name="claims", db_index=False)
    load = models.ForeignKey(Load, models.SET_NULL, null=True, related_name="claims", db_index=False)
    external_id = models.CharField(max_length=NAME_CHARS)
    claimed_at = InstantField()
    received_at = InstantField()
    tiebreak = models.IntegerField()

    # The prompt, model or release that made it.
    version = models.CharField(max_length=NAME_CHARS, null=True)  # noqa: DJ001

    confidence = models.FloatField(null=True)
    # The word that the confidence was stated as, in lower case.
    word = models.CharField(max_length=NAME_CHARS, null=True)  # noqa: DJ001
    abstained = models.BooleanField(default=False)
    excluded = models.TextField(default="")

    status = models.CharField(max_length=12, choices=Status)
    outcome = models.FloatField(null=True)
    independent = models.BooleanField(default=False)
    # Seconds from receiving the claim to its first counted result. Null if they came together, or by file.
    outcome_delay = models.FloatField(null=True)

    action = models.CharField(max_length=8, choices=ClaimAction, default="")
    case_id = models.CharField(max_length=NAME_CHARS, null=True)  # noqa: DJ001
    # Another claim of its case counts instead: see `ingest.write.cases`.
    is_repeat = models.BooleanField(default=False)

    # All null unless it arrived while its class was sampled. The rank is a uniform random number divided by
    # the probability: the claim is drawn if that is under 1, and reviews are taken in order of it.
    sample_probability = models.FloatField(null=True)
    sample_rank = models.FloatField(null=True)
    sample_regime = models.IntegerField(null=True)

    verified = models.BooleanField(null=True)
    verification_reason = models.TextField(default="")
    url = models.TextField(default="")
    tags = models.JSONField(null=True)
    candidates = models.JSONField(null=True)
    views = OrderedJSONField(null=True)
    signals = models.JSONField(null=True)
    parts = models.JSONField(null=True)
    truth = models.TextField(null=True)  # noqa: DJ001
    text = models.TextField(default="")
    # Null until its text is erased. Then its views, candidates and truth, with a number for each answer.
    erased = OrderedJSONField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["agent", "external_id"], name="one_claim_per_id"),
            models.CheckConstraint(
                condition=~Q(status="resolved") | Q(confidence__isnull=False, outcome__isnull=False),
                name="resolved_claims_can_be_scored",
            ),
        ]
        indexes = [
            # Covers the reads of scored claims, in detector order.
            models.Index(
                fields=[
                    "segment",
                    "status",
                    "claimed_at",
                    "tiebreak",
                    "confidence",
                    "outcome",
                    "independent",
                ],
                name="claim_series",
            ),
            models.Index(
                fields=["segment", "version", "status", "claimed_at", "tiebreak", "confidence", "outcome"],
                condition=Q(version__isnull=False),
                name="claim_versions",
            ),
            models.Index(
                fields=["segment", "word", "confidence"], condition=Q(word__isnull=False), name="claim_words"
            ),
            # In order of a hash, so that the first entries are a random sample.
            models.Index(
                fields=["segment", "tiebreak", "outcome_delay"],
                condition=Q(outcome_delay__isnull=False),
                name="claim_delay_sample",
            ),
            # A check wants the latest outcomes of each of these kinds, however many others have come since.
            models.Index(
                fields=["segment", "status", "version", "received_at", "id"],
                condition=Q(status="resolved", load=None),
                name="claim_scored_live",
            ),
            models.Index(
                fields=["segment", "status", "claimed_at", "tiebreak"],
                condition=Q(status="resolved", version=None),
                name="claim_scored_unversioned",
            ),
            models.Index(
                fields=["segment", "status", "claimed_at", "id"],
                condition=Q(status="resolved", independent=True),
                name="claim_scored_independent",
            ),
            models.Index(fields=["load"], condition=Q(load__isnull=False), name="claim_loaded"),
            models.Index(fields=["segment", "received_at"], condition=Q(load=None), name="claim_live"),
            models.Index(fields=["segment", "received_at"], condition=DRAWN, name="claim_sample"),
            models.Index(fields=["segment", "id"], condition=IN_ARRIVAL_ORDER, name="claim_arrival"),
            models.Index("segment", SHORTFALL, "claimed_at", "id", condition=FAILED, name="claim_failures"),
            models.Index(
                fields=["segment", "case_id", "is_repeat", "claimed_at"],
                condition=Q(case_id__isnull=False),
                name="claim_cases",
            ),
        ]

    def __str__(self) -> str:
        return self.external_id

    @property
    def is_drawn(self) -> bool | None:
        """Whether it is in the review sample, as `DRAWN` selects. None if it was never subject to a draw."""
        return None if self.sample_rank is None else self.sample_rank < 1 and not self.is_repeat


class Outcome(models.Model):
    """One entry in a claim's append-only history. It names the claim by id, since it may arrive first."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="outcomes", db_index=False)
    load = models.ForeignKey(Load, models.SET_NULL, null=True, related_name="outcomes", db_index=False)
    external_id = models.CharField(max_length=NAME_CHARS)
    received_at = InstantField()
    waiting = models.BooleanField(default=False)

    # Null is "not checked".
    value = models.FloatField(null=True)
    independent = models.BooleanField()
    volunteered = models.BooleanField(default=False)
    checked_at = InstantField(null=True)
    checked_by = models.TextField(default="")
    # The key, person or file that it came from.
    sent_by = models.TextField(default="")
    parts = models.JSONField(null=True)
    truth = models.TextField(null=True)  # noqa: DJ001
    reason = models.TextField(default="")

    class Meta:
        indexes = [
            models.Index(fields=["agent", "external_id"], name="outcome_history"),
            models.Index(fields=["agent"], condition=Q(waiting=True), name="outcome_waiting"),
            models.Index(fields=["load"], condition=Q(load__isnull=False), name="outcome_loaded"),
        ]

    def __str__(self) -> str:
        return f"outcome of {self.external_id}"


class Arrival(models.Model):
    """The first and last time in one clock hour at which an agent's claims, or its outcomes, arrived."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="arrivals", db_index=False)
    # "claims" or "outcomes".
    stream = models.CharField(max_length=8)
    # Since 1970.
    hour = models.IntegerField()
    # False for what came in files.
    is_live = models.BooleanField()
    first_at = InstantField()
    last_at = InstantField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["agent", "stream", "hour", "is_live"], name="one_arrival_per_hour"
            )
        ]

    def __str__(self) -> str:
        return f"{self.stream} until {self.last_at}"


class ClaimNote(models.Model):
    """A reason that a person gave while leaving a claim's outcome as it was.

    It is shown in the claim's history, but is no `Outcome`, so it can never change which outcome counts.
    """

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="claim_notes", db_index=False)
    external_id = models.CharField(max_length=NAME_CHARS)
    received_at = InstantField()
    sent_by = models.TextField()
    reason = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["agent", "external_id"], name="claim_notes")]

    def __str__(self) -> str:
        return f"note on {self.external_id}"
