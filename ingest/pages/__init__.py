"""The pages that move claims and outcomes in or out."""
