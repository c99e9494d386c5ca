"""Training under a protocol: the fast path, catching up, live updates, and results."""
