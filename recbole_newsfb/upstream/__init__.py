"""Placing the papers' models, the metrics and the sampler in a RecBole checkout."""
