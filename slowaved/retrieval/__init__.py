"""Turns text into features, keeps them in per-scope indexes, and ranks them against a query."""
