"""Reading stored claims: queries, reports, policies, and how fresh the results are."""
