"""Writes the tables of docs/settings.md from the fields: python -m recbole_newsfb.settings.page docs/settings.md"""

import inspect
import sys
from pathlib import Path
from typing import Any

from recbole_newsfb.settings import FileSettings, InputSettings, RankingSettings, SplitSettings, TrainingSettings
from recbole_newsfb.settings.fields import INHERITED, Section, Setting

SECTIONS = (FileSettings, SplitSettings, InputSettings, TrainingSettings, RankingSettings)
MARK = "<!-- The rest is written by recbole_newsfb/settings/page.py. Edit the fields, not this. -->\n"


def updated(page: str) -> str:
    return page.partition(MARK)[0] + MARK + "".join(map(_section, SECTIONS))


def _section(section: type[Section]) -> str:
    rows = [f"| `{key}` | {_default(field)} | {_meaning(field)} |\n" for key, field in section.fields().items()]
    return f"\n## {inspect.getdoc(section)}\n\n| Key | Default | Meaning |\n|---|---|---|\n{''.join(rows)}"


def _default(field: Setting) -> str:
    if field.shown or field.default is None or field.default is INHERITED:
        return field.shown
    others = [f"{_code(value)} under `{protocol}`" for protocol, value in field.under.items()]
    return "; ".join([_code(field.default), *others])


def _meaning(field: Setting) -> str:
    return f"{', '.join(map(_code, field.choices))}. {field.about}" if field.choices else field.about


def _code(value: Any) -> str:
    return f"`{value}`"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(updated(path.read_text(encoding="utf-8")), encoding="utf-8")
