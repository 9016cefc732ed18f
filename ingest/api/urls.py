"""The API routes that write."""

from ingest.api import calls, claims, policy
from monitor.api.base import route

urlpatterns = [
    route("calls", calls.CallsEndpoint),
    route("claims", claims.ClaimsEndpoint),
    route("outcomes", claims.OutcomesEndpoint),
    route("policy", policy.PolicyEndpoint),
]
