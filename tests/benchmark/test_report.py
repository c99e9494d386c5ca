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
from scipy import stats

from recbole_newsfb.benchmark import formats, latex
from recbole_newsfb.benchmark.advice import seeds_needed
from recbole_newsfb.benchmark.plan import make_plans
from recbole_newsfb.benchmark.results import Comparison, gather
from recbole_newsfb.benchmark.slices import Slices
from recbole_newsfb.benchmark.spec import read_spec
from recbole_newsfb.benchmark.statistics import WITH_SEEDS, Estimate
from recbole_newsfb.benchmark.store import Store
from recbole_newsfb.benchmark.tables import Table, proper_name
from recbole_newsfb.cli import newsfb, run_recbole
from recbole_newsfb.convert.layout import read_manifest

AWKWARD = r"=[a_b] <script> & 5% $x^2$ | λ ø 新 \end"


def test_the_page_stands_alone_and_labels_stay_text(write, data_path):
    published = {"source": "A paper", "figures": {"Pop": {"Hit@20": 0.4321}, "Theirs": {"hit@20": 0.9}}}
    models = ["Pop", {"model": "STAMP", "label": AWKWARD, "learning_rate": 0.02}, "GRU4Rec"]
    path = write(models=models, metrics=["Hit", "ILD"], published=published, hidden_size=8)  # not STAMP's
    newsfb.main(["benchmark", str(path), "--out", "out", "--only", "Pop", AWKWARD])
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "<script" not in page and AWKWARD in unescape(page)
    for words in (
        "made-up data",
        "hit@20 published",
        "0.4321",
        "Theirs (published only)",
        "Unfinished: GRU4Rec",
        "Training loss",
    ):
        assert words in page
    links = re.findall(r'(?:src|srcset|href)="([^"]*)"', page)
    assert all(link.startswith(("data:", "#")) for link in links)
    pictures = [base64.b64decode(link.partition(",")[2]) for link in links if "svg" in link[:20]]
    assert len(pictures) >= 8 and all(ElementTree.fromstring(svg).tag.endswith("svg") for svg in pictures)
    assert "$x^2$" in "".join(ElementTree.parse("out/chart.svg").getroot().itertext())
    table = pd.read_csv("out/results.csv", index_col="label")
    assert table["made_up"].all() and "hit@20_p" not in table
    curves = pd.read_csv("out/curves.csv")
    assert list(curves["label"]) == [f"'{AWKWARD}"] and 0 < curves["valid"][0] < 1 < curves["loss"][0]
    cases, sessions = table.loc["Pop", "cases"], read_manifest(Path(data_path, "small"))["sessions"]
    assert re.search(
        rf"Whole dataset \| {sessions} .*\n.*Training.*\n.*Test.* {cases} ", Path("out/results.md").read_text("utf-8")
    )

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
    tex = Path("results/bench/results.tex").read_text(encoding="utf-8")
    for command, row in [("textbf", 0), ("underline", 1)]:
        figure = re.search(rf"^{table.index[row]} & \\{command}{{([\d.]+)}}", tex, re.MULTILINE)[1]
        assert float(figure) == pytest.approx(table["hit@20"].iloc[row], abs=1e-4)
    assert "NDCG@20" in tex and r"\label{tab:bench-hit-20}" in tex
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
    expected = r"=[a\_b] \textless{}script\textgreater{} \& 5\% \$x\textasciicircum{}2\$ \textbar{} $\lambda$ ø "
    assert expected + r"(U+65B0) \textbackslash{}end & " in latex.document("", sections)


def test_latex_aligns_the_numbers_and_keeps_advice_out_of_the_caption():
    rows = [["[1]", "0.5000* ±0.1000", "-0.25"], ["b", "0.4000", "–"]]
    table = Table("T", ["Model", "a", "b"], rows, ["A note."], {(0, 1)}, {(1, 1)}, ["Set\nseeds."])
    lines = latex.document("My table", [[table], [table]]).splitlines()
    for line in [
        "% Set seeds.",
        r"\caption{Results on T. The best is in bold, and the second underlined. A note.}",
        r"\label{tab:my-table-2}",
        r"\begin{tabular}{lr@{}lr}",
        r"Model & \multicolumn{2}{c}{a} & b \\",
        r"{}[1] & \textbf{0.5000} & \,{\scriptsize$\pm$0.1000}$^{*}$ & $-$0.25 \\",
        r"b & \underline{0.4000} &  & -- \\",
    ]:
        assert line in lines


def test_proper_names():
    names = ["NDCG@20", "unEXP@5", "Content unEXP@5", "Tail Coverage@5", "Pooled AUC"]
    assert [proper_name(name.lower().replace(" ", "")) for name in names] == names
    assert proper_name("f1_hit_ild@5") == "F1(Hit, ILD)@5"


def test_a_clear_gap_with_two_seeds_is_explained_and_gets_advice(bench):
    """The stored figures are replaced, so that the gap is 0.14 and the two seeds differ by 0.02."""
    bench(models=["Pop", "STAMP"], seeds=2)
    for path in Path("results/runs").glob("*/run.json"):
        stored, cases = json.loads(path.read_text()), pd.read_parquet(path.with_name("cases.parquet"))
        result = stored["result"]
        result["test"]["hit@20"] = 0.02 if result["model"] == "Pop" else {2020: 0.15, 2021: 0.17}[result["seed"]]
        path.write_text(json.dumps(stored))
        cases.assign(**{"hit@20": result["test"]["hit@20"]}).to_parquet(path.with_name("cases.parquet"))
    pop = bench(models=["Pop", "STAMP"], seeds=2).loc["Pop"]
    alone = 2 * stats.t.sf(0.14 / 0.01, df=1)
    assert (pop["hit@20_p_alone"], pop["hit@20_p"]) == pytest.approx((alone, 2 * alone), rel=1e-4)
    assert pop["hit@20_difference_high"] < 0
    text = Path("results/bench/results.md").read_text(encoding="utf-8")
    assert "| 0.045 | 0.091 |" in text and "although their intervals exclude zero: Pop." in text
    assert "Too few seeds to tell these apart: Pop and STAMP. If the gaps and spreads hold, seeds: 3 will do." in text


def test_the_seeds_needed_grow_as_the_gap_shrinks():
    def needed(gap, sessions=0.0):
        two_seeds = Estimate(gap, [(sessions, 999), (0.01**2, 1)], WITH_SEEDS)
        return seeds_needed([Comparison("b", 1, two_seeds, two_seeds.p)], folds=1)[0]

    # With an SD of 0.0141 over seeds, the margins for 3, 5 and 10 are 0.0351, 0.0176 and 0.0101.
    assert [needed(gap) for gap in (0.036, 0.035, 0.017, 0.01)] == [3, 5, 10, None]
    assert needed(0.036, sessions=0.02**2) is None


def test_other_versions_runs_are_each_read_once(bench, monkeypatch):
    bench(models=["Pop"], folds=3, topk=5)
    for folder in Path("results/runs").glob("Pop-*"):  # as if that version had other defaults
        folder.rename(folder.with_name(folder.name.replace("Pop-", "Pop-0")[:-1] + "x"))
    read, read_bytes = [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: (read.append(path.name), read_bytes(path))[1])
    assert list(bench("--report-only", models=["Pop"], folds=3, topk=5)["status"]) == ["complete"]
    assert read.count("run.json") == 2 * 3  # to find it, and for its result
    assert list(bench("--report-only", models=["Pop"], folds=3, topk=6)["status"]) == ["missing: 0 of 3 runs"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_whatever_the_labels():
    rows = [["".join(map(chr, range(start, start + 32))), "–"] for start in range(32, 1024, 32)]
    table = Table(
        AWKWARD, ["Model", "hit@20"], [*rows, ["[1]", "*"], ["*", "†"]], [AWKWARD], {(0, 1)}, {(1, 1)}, [AWKWARD]
    )
    Path("a.tex").write_text(latex.document(AWKWARD, [[table, table]]), encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "-draftmode", "a.tex"])
    assert done.returncode == 0, Path("a.log").read_text(errors="replace")[-800:]
