"""Counting a stream of clicks. Training, evaluation and serving all go through these classes."""
