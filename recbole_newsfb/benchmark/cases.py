"""The test cases and lists of all a benchmark's finished runs, in one file."""

from collections.abc import Iterator

import pyarrow as pa
from tqdm import tqdm

from recbole_newsfb.benchmark.results import Group
from recbole_newsfb.benchmark.store import Store
from recbole_newsfb.errors import InputError
from recbole_newsfb.evaluator.cases import write_cases


def write_all_cases(groups: list[Group], store: Store, path: str) -> None:
    if not any(row.results for group in groups for row in group.rows):
        raise InputError("No run has finished, so there are no cases for cases_file. Run the benchmark first.")
    write_cases(_tables(groups, store), path)


def _tables(groups: list[Group], store: Store) -> Iterator[pa.Table]:
    runs = [(group, row, place) for group in groups for row in group.rows for place in row.results]
    for group, row, (fold, seed) in tqdm(runs, "Writing the cases", unit="run", disable=None, leave=False):
        run = row.plan.run(fold, seed, row.tuned)
        if (table := store.lists(run)) is None:
            raise InputError(
                f"{store.place(run)} was made by a version that kept no lists. "
                "Run it again without --report-only, or leave out cases_file."
            )
        names = {"table": group.title, "label": row.label, "fold": fold, "seed": seed}
        columns = {name: pa.repeat(value, len(table)) for name, value in names.items()}
        yield pa.table(columns | {name: table[name] for name in table.column_names})
