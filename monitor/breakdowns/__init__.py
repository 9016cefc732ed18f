"""Why a curve is wrong: its claims split, compared and listed. All of it is computed on request."""
