"""Typesetting tables as plain text, Markdown, LaTeX and CSV. Labels are the user's text, and stay text in each."""

import re
import textwrap
import unicodedata

import pandas as pd

from recbole_newsfb.benchmark.tables import Table

TEX_SPELLINGS = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "-": "-{}",  # or two would join in a dash
    "−": "$-$",
}
TEX_KNOWS = "–—‘’“”…†ŁłŒœĐđı"
GREEK = re.compile(r"GREEK SMALL LETTER (?!OMICRON)(\w+)$")


def text(tables: list[Table]) -> str:
    blocks = []
    for table in tables:
        rows = [table.header, *table.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        notes = [textwrap.fill(note, max(80, len(lines[1]))) for note in table.notes]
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
            lines += ["", *(f"- {_md(note)}" for note in table.notes)]
    return "\n".join(lines) + "\n"


def latex(title: str, sections: list[list[Table]]) -> str:
    """A whole document. Each table in it can be copied into a paper that loads booktabs and graphicx."""
    lines = [r"\documentclass{article}", r"\usepackage[T1]{fontenc}", r"\usepackage{booktabs,graphicx}"]
    lines += [r"\begin{document}", rf"\section*{{{_tex(title)}}}"]
    for section in sections:
        for place, table in enumerate(section):
            rows = [" & ".join(map(_tex, table.header))]
            for i, row in enumerate(table.rows):
                cells = [rf"\textbf{{{_tex(x)}}}" if (i, j) in table.bold else _tex(x) for j, x in enumerate(row)]
                rows.append("{}" + " & ".join(cells))  # a leading [ or * would belong to the \\ before it
            caption = " ".join([f"{section[0].title}:"] * bool(place) + [f"{table.title}.", *table.notes])
            lines += [
                "",
                r"\begin{table}[!htbp]",
                r"\centering",
                rf"\caption{{{_tex(caption)}}}",
                r"\smallskip",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{{'l' * len(table.header)}}}",
                r"\toprule",
                rows[0] + r" \\ \midrule",
                *(row + r" \\" for row in rows[1:]),
                r"\bottomrule",
                r"\end{tabular}}",
                r"\end{table}",
            ]
        lines.append(r"\clearpage")
    return "\n".join([*lines, r"\end{document}"]) + "\n"


def csv(frame: pd.DataFrame) -> str:
    """With the mark that tells Excel of UTF-8, and a quote before any text that it would take for a formula."""
    safe = frame.map(lambda x: f"'{x}" if isinstance(x, str) and x.startswith(tuple("=+-@\t\r")) else x)
    return "\ufeff" + safe.to_csv(index=False, float_format="%.6g", lineterminator="\n")


def _md(words: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~$&]", r"\\\g<0>", words)


def _bold_md(cell: str) -> str:
    return re.sub(r"^-?[\d.]+", r"**\g<0>**", _md(cell))


def _tex(words: str) -> str:
    return re.sub(r"-\{\}(?!-)", "-", "".join(map(_tex_letter, unicodedata.normalize("NFC", words))))


def _tex_letter(char: str) -> str:
    """pdflatex stops at a letter that it has no font for, so such a one is given by its number."""
    if char in TEX_SPELLINGS:
        return TEX_SPELLINGS[char]
    accented = char < "ƀ" and len(unicodedata.normalize("NFD", char)) > 1
    if (char <= "ÿ" and char.isprintable()) or accented or char in TEX_KNOWS:
        return char
    if "α" <= char <= "ω" and (greek := GREEK.match(unicodedata.name(char))):
        return f"$\\{greek[1].lower().replace('lamda', 'lambda')}$"
    return f"(U+{ord(char):04X})"
