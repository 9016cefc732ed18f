"""The fields that a column can fill, and the column names that usually stand for each."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Set
from functools import lru_cache


def _keys(names: str) -> frozenset[str]:
    return frozenset(name.replace("_", "") for name in names.split())


USUAL_NAMES = {
    "agent": _keys("agent model llm agent_name model_name llm_name agent_id model_id"),
    "class": _keys("class category task domain class_name change_class task_type task_name"),
    "id": _keys("id claim_id receipt_id"),
    "confidence": _keys("confidence stated_confidence probability confidence_score confidence_level"),
    "outcome": _keys("outcome held correct is_correct passed was_correct"),
    "claimed_at": _keys(
        "claimed_at timestamp time date datetime created_at created ts logged_at predicted_at event_time"
    ),
}
# Taken only where no column has one of the usual names.
LESS_USUAL_NAMES = {
    "confidence": _keys("conf prob certainty predicted_probability"),
    "outcome": _keys("result success pass correctness obs observed"),
    "claimed_at": _keys("day when start_time started_at recorded_at creation_date created_date"),
}
# Taken from a column of the same name.
DETAILS = (
    *("abstained", "excluded", "text", "url", "tags", "verified", "verification_reason", "candidates"),
    *("views", "signals", "checked_at", "checked_by", "reason", "parts", "truth", "confidence_word"),
    "self_reported",
)
# In someone else's file these names may mean anything, and taking one would change which claims count. So
# they are taken only by --map, or from Calibsite's own export. The summary offers the flag for these:
OFFERED = {
    "action": "what was done with each claim (answer, escalate or abstain)",
    "case_id": "which question or task each claim is about, so that retries count once",
    "volunteered": "which outcomes were complaints or other unasked reports, which are never scored",
    "version": "which prompt, model or release of the agent made each claim",
}
DRAW_FIELDS = ("sample_probability", "sample_rank", "sample_regime", "sampled_at")
# In the order of the CSV export's columns, where a new one goes last.
ONLY_BY_MAP = ("action", "case_id", "volunteered", "repeat", *DRAW_FIELDS, "version")
FIELDS = (*USUAL_NAMES, *DETAILS, *ONLY_BY_MAP)
OUTCOME_FIELDS = ("outcome", "checked_at", "checked_by", "reason", "parts", "truth", "volunteered")
MAP_FIELDS = ("tags", "views", "signals", "parts")
# The key that marks a line of a JSONL export. Its value is "claim" or "outcome".
KIND_KEY = "calibsite"
# A header with all of these is that of Calibsite's own CSV export.
EXPORT_COLUMNS = frozenset({"id", "confidence", "confidence_word", "outcome", "status", "self_reported"})

TRUE_LABELS = _keys("true_label y_true label gold gold_label ground_truth target actual expected true_class")
PREDICTED_LABELS = _keys("pred_label y_pred predicted_label predicted prediction pred predicted_class")
EVENTS = _keys("outcome result obs observed")

# Words within a name. They only rank candidates, whose values must also fit.
CHANCE_WORDS = _keys("probability prob probs proba")
SURENESS_WORDS = _keys("confidence conf certainty")
CONFIDENCE_WORDS = CHANCE_WORDS | SURENESS_WORDS | _keys("credence forecast logprob logp")
NOT_CONFIDENCE_WORDS = _keys(
    "brier loss error err entropy uncertainty std sd var latency cost weight temperature threshold seconds "
    "time interval ci count id outcome accuracy acc"
)
AGGREGATE_WORDS = _keys("avg mean sum total cumulative min")
BOUND_WORDS = _keys("low lower lo high upper hi diff delta margin gap change")
VERDICT_WORDS = _keys("correct correctness acc accuracy")
OUTCOME_WORDS = (EVENTS | VERDICT_WORDS) | _keys(
    "right held pass passed success successful resolution won win hit grade verdict judge judged judgment "
    "judgement match em happened occurred solved score"
)
# An outcome's opposite, the state of the run, and what was done because of the confidence.
NOT_OUTCOME_WORDS = (CONFIDENCE_WORDS | NOT_CONFIDENCE_WORDS) - OUTCOME_WORDS | _keys(
    "wrong incorrect fail failed lost not parse parsed format api request cached finished "
    "accepted approved escalated answered abstained flagged reviewed auto confident"
)
ANSWER_KEY_WORDS = _keys("truth gold reference gt")
TRUTH_WORDS = ANSWER_KEY_WORDS | _keys("true actual expected target")
PREDICTION_WORDS = _keys("pred preds predicted prediction predictions guess chosen hat")

# The score of a confidence column or a mapped one. All other known names together score less.
HEADER_MIN_SCORE = len(USUAL_NAMES) + 1

UNIT = re.compile(r"(?<=.)([(\[][^()\[\]]*[)\]]|[ _](pct|percent|utc))\s*$")
PERCENT_UNIT = re.compile(r"%|[ _(\[](pct|percent)|0\s*(-|–|to)\s*100", re.I)


def exact_key(name: str) -> str:
    """Normalize a name for matching: drop its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def key(name: str) -> str:
    """Normalize a name as `exact_key` does, and also drop a unit such as "(%)"."""
    return exact_key(UNIT.sub("", name[:200].casefold()))


@lru_cache(maxsize=1024)
def words(name: str) -> tuple[str, ...]:
    """Split a name at its punctuation, capitals and digits."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200]).casefold()
    return tuple(re.findall(r"[^\W\d_]+|\d+", re.sub(r"log[\W_]?(prob[a-z]*|likelihood)", "logprob", spaced)))


def has_word(name: str, wanted: Set[str]) -> bool:
    return not wanted.isdisjoint(words(name))


def is_log_probability(name: str) -> bool:
    return has_word(name, {"logprob", "logp"})


def is_true_label(name: str) -> bool:
    is_answer = key(name) in _keys("y y_test labels human_label correct_answer correct_label answer_key")
    return key(name) in TRUE_LABELS or is_answer or has_word(name, TRUTH_WORDS)


def is_prediction(name: str) -> bool:
    """Whether the name is that of the model's own answer."""
    is_answer = key(name) in ("answer", "modelanswer", "decision", "choice")
    return (is_answer or has_word(name, PREDICTION_WORDS)) and not has_word(
        name, CONFIDENCE_WORDS | OUTCOME_WORDS
    )


def label_columns(columns: list[str]) -> tuple[list[str], list[str]]:
    """Return the columns that may hold the true label, and those that may hold the prediction."""
    true = list(filter(is_true_label, columns))
    predicted = [each for each in columns if is_prediction(each) and each not in true]
    # Beside another prediction, a plain "answer" is the key.
    if len(predicted) > 1 and not true:
        true = [each for each in predicted if key(each) == "answer"]
        predicted = [each for each in predicted if each not in true]
    return (
        [each for each in true if key(each) in TRUE_LABELS] or true,
        [each for each in predicted if key(each) in PREDICTED_LABELS] or predicted,
    )


def is_outcome_of(name: str, confidence: str) -> bool:
    """Whether the two are named as a pair: X and X_outcome, or a_confidence and a_correct."""
    own = [word for word in words(name) if word not in OUTCOME_WORDS]
    if not own or len(own) == len(words(name)) or name == confidence:
        return False
    return own in (
        list(words(confidence)),
        [word for word in words(confidence) if word not in CONFIDENCE_WORDS],
    )


def is_prediction_of(name: str, confidence: str) -> bool:
    """Whether the two are named as one model's: a_pred and a_confidence."""
    own = [word for word in words(name) if word not in PREDICTION_WORDS]
    stem = [word for word in words(confidence) if word not in CONFIDENCE_WORDS]
    return is_prediction(name) and name != confidence and own == stem and bool(own)


def candidates(field: str, columns: Iterable[str]) -> list[str]:
    """Return the columns that could fill a field: by usual name, else nested name, else less usual name."""
    keys = {column: key(column) for column in columns}
    last_parts = {column: key(column.rpartition(".")[2]) for column in keys}
    usual = USUAL_NAMES.get(field, _keys(field))
    searches = [(keys, usual)]
    if field in USUAL_NAMES:
        # A nested id, such as user.id, is seldom the row's own.
        searches += [(last_parts, usual)] if field != "id" else []
        searches += [(keys, LESS_USUAL_NAMES.get(field, frozenset()))]
    for names, wanted in searches:
        if found := [column for column, name in names.items() if name in wanted]:
            return found
    return []


def header_score(cells: Collection[str], mapped: Iterable[str]) -> int:
    """Score how much these cells look like the header of a table of claims. Zero if no name is known."""
    keys = {key(cell.rpartition(".")[2]) for cell in cells} | {key(cell) for cell in cells}
    known = sum(
        bool(keys & (USUAL_NAMES[field] | LESS_USUAL_NAMES.get(field, frozenset()))) for field in USUAL_NAMES
    )
    has_confidence = bool(keys & (USUAL_NAMES["confidence"] | LESS_USUAL_NAMES["confidence"]))
    named = len(keys & {key(name) for name in mapped} - {""})
    return known + HEADER_MIN_SCORE * (has_confidence + named)
