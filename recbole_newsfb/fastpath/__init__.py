"""Quick training and scoring of models whose score is an inner product, and the wrappers built on that form."""
