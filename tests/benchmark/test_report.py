import base64
import json
import re
import shlex
import shutil
import subprocess
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

from recbole_newsfb.benchmark import formats
from recbole_newsfb.benchmark.plan import make_plans
from recbole_newsfb.benchmark.results import gather
from recbole_newsfb.benchmark.slices import Slices
from recbole_newsfb.benchmark.spec import read_spec
from recbole_newsfb.benchmark.store import Store
from recbole_newsfb.benchmark.tables import Table
from recbole_newsfb.cli import newsfb, run_recbole

AWKWARD = r"=[a_b] <script> & 5% $x^2$ | λ ø 新 \end"


def test_the_page_stands_alone_and_labels_stay_text(write):
    published = {"source": "A paper", "figures": {"Pop": {"Hit@20": 0.4321}, "Theirs": {"hit@20": 0.9}}}
    models = ["Pop", {"model": "STAMP", "label": AWKWARD, "learning_rate": 0.02}, "GRU4Rec"]
    path = write(models=models, metrics=["Hit", "ILD"], published=published, hidden_size=8)  # not STAMP's
    newsfb.main(["benchmark", str(path), "--out", "out", "--only", "Pop", AWKWARD])
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "<script" not in page and AWKWARD in unescape(page)
    for words in ("made-up data", "hit@20 published", "0.4321", "Theirs (published only)", "Unfinished: GRU4Rec"):
        assert words in page
    links = re.findall(r'(?:src|srcset|href)="([^"]*)"', page)
    assert all(link.startswith(("data:", "#")) for link in links)
    pictures = [base64.b64decode(link.partition(",")[2]) for link in links if "svg" in link[:20]]
    assert len(pictures) >= 6 and all(ElementTree.fromstring(svg).tag.endswith("svg") for svg in pictures)
    assert "$x^2$" in "".join(ElementTree.parse("out/chart.svg").getroot().itertext())
    table = pd.read_csv("out/results.csv", index_col="label")
    assert table["made_up"].all() and "hit@20_p" not in table

    command = next(line for line in re.findall(r"<pre>(run_recbole.*)</pre>", page) if "STAMP" in line)
    run_recbole.main([*shlex.split(unescape(command))[1:], "--result_file=again.json", "--log_tensorboard=False"])
    assert json.loads(Path("again.json").read_text())["test"]["hit@20"] == table.loc[f"'{AWKWARD}", "hit@20"]


def test_other_tasks_get_tables_of_their_own(bench):
    variants = [{}, {"track": "live"}, {"protocol": "impression"}, {"sample_cases": 50}, {"folds": 2}]
    table = bench(models=[{"model": "Pop", **each} for each in variants])
    assert table["table"].is_unique and "hit@20_baseline" not in table
    assert table["table"].iloc[3].endswith("sample_cases=50") and table["cases"].iloc[3] == 50


def test_marks_and_the_best_baseline(bench):
    table = bench(models=["Pop", "RecentPop", "Markov"], track="live", folds=2)
    assert table["hit@20"].is_monotonic_decreasing and table.loc["Pop", "hit@20_baseline"] == table.index[0]
    assert table.loc["Pop", "hit@20_difference"] == pytest.approx(
        -table["hit@20"].max() + table["hit@20"].min(), abs=2e-4
    )
    assert re.search(r"\| Pop \| 0\.\d+†", Path("results/bench/results.md").read_text(encoding="utf-8"))
    table = bench(models=["Pop", "RecentPop", "Markov"], track="live", folds=2, baselines="Pop")
    assert list(table["hit@20_baseline"].dropna()) == ["Pop", "Pop"]
    assert re.search(r"\| RecentPop \| [*0-9.]+\\\*", Path("results/bench/results.md").read_text(encoding="utf-8"))


def test_impression_metrics_are_tested_by_case_or_by_reader(bench):
    options = {"protocol": "impression", "metrics": ["ImpressionAUC", "ImpressionMRR", "PooledAUC", "ReaderAUC"]}
    table = bench(models=["Pop", "RecentPop"], compare=["pooledauc", "impressionauc"], **options)
    for metric in ("impressionauc", "impressionmrr", "pooledauc", "readerauc"):
        middles = (table[f"{metric}_low"] + table[f"{metric}_high"]) / 2
        assert list(middles) == pytest.approx(list(table[metric]), abs=1e-4)
    assert table["impressionauc_p"].count() == table["pooledauc_p"].count() == 1
    assert table["pooledauc_difference"].sum() == pytest.approx(-abs(table["pooledauc"].diff().sum()), abs=2e-4)


def test_slices_are_those_of_the_run(bench):
    bench(models=["RecentPop"])
    spec = read_spec(Path("bench.yaml"), {})
    (group,) = gather(spec, make_plans(spec), Store(Path("results/runs")))
    (result,), slices = group.rows[0].results.values(), Slices(group)
    names = ("cold", "warm", "head", "tail", "cold_prefix")
    assert slices.table().rows[0][1:] == [f"{result['slices'][name]['hit@20']:.4f}" for name in names]
    cases = group.rows[0].cases[0]
    assert slices.by_length().loc[2, "RecentPop"] == cases["hit@20"][cases["length"] == 2].mean()


def test_recboles_own_splits_give_a_table_without_tests(bench):
    table = bench(models=["Pop"], protocol="recbole", seeds=2)
    assert 0 < table.loc["Pop", "hit@10"] < 1 and "hit@10_low" not in table


def test_markdown_and_latex_escape_labels():
    sections = [[Table("T", ["Model", "a"], [[AWKWARD, "0.5* ±0.1"]], bold={(0, 1)})]]
    assert r"| =\[a\_b\] \<script\> \& 5% \$x^2\$ \| λ ø 新 \\end | **0.5**\* ±0.1 |" in formats.markdown("", sections)
    expected = r"{}=[a\_b] \textless{}script\textgreater{} \& 5\% \$x\textasciicircum{}2\$ | $\lambda$ ø (U+65B0) "
    assert expected + r"\textbackslash{}end & \textbf{0.5* ±0.1} \\" in formats.latex("", sections)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_whatever_the_labels():
    rows = [["".join(map(chr, range(start, start + 32))), "–"] for start in range(32, 1024, 32)]
    table = Table(AWKWARD, ["Model", "hit@20"], [*rows, ["[1]", "*"], ["*", "†"]], [AWKWARD], {(0, 1)})
    Path("a.tex").write_text(formats.latex(AWKWARD, [[table, table]]), encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "-draftmode", "a.tex"])
    assert done.returncode == 0, Path("a.log").read_text(errors="replace")[-800:]
