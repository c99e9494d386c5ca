"""Tables as LaTeX, ready to paste into a paper. Labels are the user's text, and stay text."""

import re
import unicodedata

from recbole_newsfb.benchmark.tables import NOTHING, Table

SPELLINGS = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "-": "-{}",  # or two would join in a dash
    "−": "$-$",
    "±": r"$\pm$",
    "↓": r"$\downarrow$",
}
KNOWN = "–—‘’“”…†ŁłŒœĐđı"
GREEK = re.compile(r"GREEK SMALL LETTER (?!OMICRON)(\w+)$")
MARKS = {"*": "$^{*}$", "†": r"$^{\dagger}$", "°": r"$^{\circ}$", "": ""}
CELL = re.compile(r"(?P<number>.*?)(?P<mark>[*†°]?)(?: ±(?P<spread>\S+))?")


def document(title: str, sections: list[list[Table]]) -> str:
    """Each table in it can be copied into a paper that loads booktabs and graphicx."""
    lines = [r"\documentclass{article}", r"\usepackage[T1]{fontenc}", r"\usepackage{booktabs,graphicx}"]
    lines += [r"\begin{document}", rf"\section*{{{_text(title)}}}"]
    for number, section in enumerate(sections, 1):
        for place, table in enumerate(section):
            heading = f"{table.title}: {section[0].title}." if place else f"Results on {table.title}."
            label = _slug(title) or "results", str(number) * (len(sections) > 1), _slug(table.key)
            lines += ["", *_table(table, heading, "-".join(filter(None, label)))]
        lines.append(r"\clearpage")
    return "\n".join([*lines, r"\end{document}"]) + "\n"


def _table(table: Table, heading: str, label: str) -> list[str]:
    """Numbers are set flush right. Where a column has spreads or marks, they go in one of their own beside it."""
    cells = [
        [_cell(cell, (i, j) in table.bold, (i, j) in table.second) for j, cell in enumerate(row[1:], 1)]
        for i, row in enumerate(table.rows)
    ]
    split = [any(row[j][1] for row in cells) for j in range(len(table.header) - 1)]
    names = map(_text, table.header[1:])
    header = [rf"\multicolumn{{2}}{{c}}{{{name}}}" if two else name for name, two in zip(names, split, strict=True)]
    rows = [
        [_text(row[0]), *(part for pair, two in zip(pairs, split, strict=True) for part in pair[: 1 + two])]
        for row, pairs in zip(table.rows, cells, strict=True)
    ]
    legend = "The best is in bold" + ", and the second underlined" * bool(table.second) + "."
    caption = " ".join([heading, *[legend] * bool(table.bold), *table.notes])
    return [
        *(f"% {' '.join(line.split())}" for line in table.advice),
        r"\begin{table}[!htbp]",
        r"\centering",
        rf"\caption{{{_text(caption)}}}",
        rf"\label{{tab:{label}}}",
        r"\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{''.join('r@{}l' if two else 'r' for two in split)}}}",
        r"\toprule",
        " & ".join([_text(table.header[0]), *header]) + r" \\",
        r"\midrule",
        # A leading [ or * would belong to the command before it.
        *("{}" * row[0].startswith(("[", "*")) + " & ".join(row) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]


def _cell(cell: str, best: bool, second: bool) -> tuple[str, str]:
    """The number, and what follows it."""
    parts = CELL.fullmatch(cell)
    assert parts
    number = _text(parts["number"].replace("-", "−")).replace("+", "$+$").replace(NOTHING, "--")
    number = rf"\textbf{{{number}}}" if best else rf"\underline{{{number}}}" if second else number
    spread = rf"\,{{\scriptsize$\pm${parts['spread']}}}" if parts["spread"] else ""
    return number, spread + MARKS[parts["mark"]]


def _slug(words: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", words.lower()))


def _text(words: str) -> str:
    return re.sub(r"-\{\}(?!-)", "-", "".join(map(_letter, unicodedata.normalize("NFC", words))))


def _letter(char: str) -> str:
    """pdflatex stops at a letter that it has no font for, so such a one is given by its number."""
    if char in SPELLINGS:
        return SPELLINGS[char]
    accented = char < "ƀ" and len(unicodedata.normalize("NFD", char)) > 1
    if (char <= "ÿ" and char.isprintable()) or accented or char in KNOWN:
        return char
    if "α" <= char <= "ω" and (greek := GREEK.match(unicodedata.name(char))):
        return f"$\\{greek[1].lower().replace('lamda', 'lambda')}$"
    return f"(U+{ord(char):04X})"
