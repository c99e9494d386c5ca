"""Encoders and mechanisms that models share. Each goes upstream with the models that import it.

A statement marked `plugin only` stays behind: see upstream/source.py.
"""
