"""A running server at a million claims, in both set-ups. All its claims are synthetic."""
