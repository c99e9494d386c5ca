"""Typesetting tables as plain text, Markdown and CSV. Labels are the user's text, and stay text in each."""

import re
import textwrap

import pandas as pd

from recbole_newsfb.benchmark.tables import Table


def text(tables: list[Table]) -> str:
    blocks = []
    for table in tables:
        rows = [table.header, *table.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        notes = [textwrap.fill(note, max(80, len(lines[1]))) for note in table.notes + table.advice]
        blocks.append("\n".join([table.title, "", *lines, "", *notes]))
    return "\n\n".join(blocks) + "\n"


def markdown(title: str, sections: list[list[Table]]) -> str:
    lines = [f"# {_md(title)}"]
    for section in sections:
        for place, table in enumerate(section):
            rule = [":--", *["--:"] * (len(table.header) - 1)]
            rows = [[_md(name) for name in table.header], rule]
            for i, row in enumerate(table.rows):
                rows.append([_bold_md(cell) if (i, j) in table.bold else _md(cell) for j, cell in enumerate(row)])
            lines += ["", f"{'###' if place else '##'} {_md(table.title)}", ""]
            lines += [f"| {' | '.join(row)} |" for row in rows]
            lines += ["", *(f"- {_md(note)}" for note in table.notes + table.advice)]
    return "\n".join(lines) + "\n"


def csv(frame: pd.DataFrame) -> str:
    """With the mark that tells Excel of UTF-8, and a quote before any text that it would take for a formula."""
    safe = frame.map(lambda x: f"'{x}" if isinstance(x, str) and x.startswith(tuple("=+-@\t\r")) else x)
    return "\ufeff" + safe.to_csv(index=False, float_format="%.6g", lineterminator="\n")


def _md(words: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~$&]", r"\\\g<0>", words)


def _bold_md(cell: str) -> str:
    return re.sub(r"^-?[\d.]+", r"**\g<0>**", _md(cell))
