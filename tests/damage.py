"""Seeded damage to a file. FUZZ_ROUNDS=500 makes a longer search."""

import os

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 20))


def damaged(rng, data):
    at = rng.randrange(len(data) + 1)
    junk = rng.choice([b"", b"\n", b"\t", b",", b'"', b" ", b"-", b"\xff", b"\0", b"9" * 25, b"null", b"[", b"{"])
    return data[:at] + junk + (b"" if rng.random() < 0.1 else data[at + rng.choice([0, 1, 1, 4, 30]) :])
