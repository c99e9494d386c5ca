"""The lines of a publisher's download that cannot be read. A few are left out and counted; many are an error."""

from collections import Counter
from dataclasses import dataclass, field

from recbole_newsfb.errors import InputError

MOST = 0.01  # of all lines
FEW = 10  # lines that may be bad in a small file, if they are no more than a twentieth of the download


@dataclass
class BadLines:
    read: Counter[str] = field(default_factory=Counter)  # all lines, by file
    bad: Counter[str] = field(default_factory=Counter)
    among_clicks: int = 0  # the others are in tables of articles, history or feedback
    first: dict[str, str] = field(default_factory=dict)  # by file: where its first one is, and what is wrong

    def add(self, file: str, fault: str, clicks: bool, count: int = 1) -> None:
        """Gives up early on a file that is mostly wrong."""
        self.bad[file] += count
        self.among_clicks += count if clicks else 0
        self.first.setdefault(file, fault)
        if self.bad[file] > max(MOST * self.read[file], FEW):
            raise self._too_many(file)

    def check(self) -> None:
        """Once everything is read."""
        lines = self.read.total()
        if self.bad.total() > max(MOST * lines, min(FEW, lines / 20)):
            raise self._too_many(self.bad.most_common(1)[0][0])

    def _too_many(self, file: str) -> InputError:
        return InputError(
            f"{file}, {self.first[file]}. Over {MOST:.0%} of the lines are bad. Mend them, or download the file again."
        )
