"""Scoring, ranking, metrics and slices: the same for every model."""
