"""The Calibsite client: record an agent's claims and outcomes, and ask whether to trust its confidence."""

from calibsite_client.answers import Decision, Earned, Gate
from calibsite_client.checks import Checked, CheckResult, run_checks, run_checks_async
from calibsite_client.clients import AsyncClient, Client
from calibsite_client.comparison import Comparison
from calibsite_client.confidence import Blend, blend, blend_async, consistency
from calibsite_client.earned import EarnedBin, EarnedTable
from calibsite_client.errors import CalibsiteError, Refused, Unavailable
from calibsite_client.frames import Recorded
from calibsite_client.python_checks import python_imports_resolve, python_parses
from calibsite_client.versions import POOLED

__all__ = [
    "POOLED",
    "AsyncClient",
    "Blend",
    "CalibsiteError",
    "CheckResult",
    "Checked",
    "Client",
    "Comparison",
    "Decision",
    "Earned",
    "EarnedBin",
    "EarnedTable",
    "Gate",
    "Recorded",
    "Refused",
    "Unavailable",
    "blend",
    "blend_async",
    "consistency",
    "python_imports_resolve",
    "python_parses",
    "run_checks",
    "run_checks_async",
]
