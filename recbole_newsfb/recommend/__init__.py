"""Recommending for new sessions, from an export."""
