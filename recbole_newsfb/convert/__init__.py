"""Raw logs to atomic files: a reader for each source -> one event table -> one sessioniser -> one writer.

Nothing here imports torch or RecBole, and importing this package itself loads no library.
"""
