import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import log_loss, roc_auc_score

from recbole_newsfb.convert.pipeline import convert
from recbole_newsfb.errors import InputError
from recbole_newsfb.evaluator import impression_metrics
from recbole_newsfb.evaluator.impression_metrics import ImpressionAUC, ImpressionMRR, PooledAUC, PooledLogLoss
from recbole_newsfb.host.run import run
from tests.convert.fixtures import FILES, unpack
from tests.support import names, prepared

METRICS = (ImpressionAUC, ImpressionMRR, PooledAUC, PooledLogLoss)
QUICK = {"protocol": "impression", "epochs": 1, "catch_up": False, "embedding_size": 8, "metric_decimal_place": 8}


def figures(scores, labels, probabilities=True):
    offsets = np.cumsum([0, *map(len, scores)])
    data = {"rec.shown": (offsets, np.concatenate(scores), np.concatenate(labels) > 0)}
    data["rec.probabilities"] = probabilities
    return [x for metric in METRICS for x in metric({"metric_decimal_place": 8}).calculate_metric(data).values()]


def by_minds_definitions(scores, labels):
    """Impression AUC, MRR, nDCG@5 and nDCG@10, one list at a time. A click loses its ties."""
    rows = []
    for score, label in zip(scores, labels, strict=True):
        ranked = [clicked for _, clicked in sorted(zip(-np.array(score), label, strict=True))]

        def gain(order, k):
            return sum(clicked / np.log2(place + 2) for place, clicked in enumerate(order[:k]))

        auc = np.nan if all(label) else roc_auc_score(label, score)
        mrr = sum(clicked / (place + 1) for place, clicked in enumerate(ranked)) / sum(ranked)
        rows.append([auc, mrr, *(gain(ranked, k) / gain(sorted(ranked, reverse=True), k) for k in (5, 10))])
    return np.nanmean(rows, axis=0)


def test_values_worked_out_by_hand():
    scores, labels = [[0.9, 0.8, 0.4, 0.1], [0.5, 0.5, 0.2], [0.3]], [[1, 0, 1, 0], [1, 0, 0], [1]]
    auc = (3 / 4 + 1.5 / 2) / 2  # the last list has no pair
    mrr = ((1 + 1 / 3) / 2 + 1 / 2 + 1) / 3
    pooled = (4 + 2 + 2.5 + 2) / 16
    loss = -np.log([0.9, 0.2, 0.4, 0.9, 0.5, 0.5, 0.8, 0.3]).mean()
    assert figures(scores, labels) == pytest.approx([auc, mrr, pooled, loss])
    assert figures([[0.0, np.log(3)]], [[0, 1]], probabilities=False)[3] == pytest.approx(-np.log([0.5, 0.75]).mean())


def test_tied_random_lists_agree_with_the_definitions_in_any_chunks(monkeypatch):
    monkeypatch.setattr(impression_metrics, "CASES_AT_ONCE", 7)
    monkeypatch.setattr(impression_metrics, "SHOWN_AT_ONCE", 50)
    random = np.random.default_rng(0)
    scores = [random.integers(1, 8, size) / 8 for size in random.integers(1, 15, 80)]
    labels = [random.permutation(len(score)) < random.integers(1, 4) for score in scores]
    pooled = [judge(np.concatenate(labels), np.concatenate(scores)) for judge in (roc_auc_score, log_loss)]
    assert figures(scores, labels) == pytest.approx([*by_minds_definitions(scores, labels)[:2], *pooled])


@pytest.mark.parametrize("model", ["TempRec", "DUMN", "GRU4Rec", "DeepFM", "BPR", "Pop"])
def test_a_run_reports_what_the_models_own_predictions_come_to(model, small):
    trainer = run(model, "small", small | QUICK | {"sample_cases": 40, "MAX_ITEM_LIST_LENGTH": 5})
    dataset = trainer.outcome.dataset
    logged = pd.read_parquet(Path(small["data_path"], "small/impressions.parquet")).iloc[dataset.requests.impression]
    for case, shown in enumerate(logged["shown"]):
        batch = dataset.with_targets(dataset.requests[np.full(len(shown), case)])
        batch["item_id"] = torch.tensor(dataset.fold.item_of[shown + 1]).long()
        with torch.no_grad():
            own = trainer.model.predict(dataset.join(batch))
        np.testing.assert_allclose(trainer.outcome.all.scores[case], own, atol=1e-5)
    keys = ["impressionauc", "impressionmrr", "ndcg@5", "ndcg@10"]
    expected = by_minds_definitions(trainer.outcome.all.scores, logged["clicked"])
    assert [trainer.result["test"][key] for key in keys] == pytest.approx(expected, abs=1e-6)
    assert trainer.outcome.cases[keys].mean().tolist() == pytest.approx(expected)


def behaviors(text):
    return [line.split("\t") for line in text.decode().splitlines()]


def read_predictions(path):
    return {line.split(" ")[0]: json.loads(line.split(" ")[1]) for line in Path(path).read_text().splitlines()}


def converted(source, files):
    convert(source, [unpack(files, Path("download"))], Path("atomic_files", source))
    return source


def test_minds_scorer_would_give_the_prediction_file_our_figures():
    files = FILES["mind"]()
    result = run("NRMS", converted("mind", files), QUICK | {"use_ids": True, "prediction_file": "ranks.txt"}).result
    rows, ranks = behaviors(files["MINDsmall_dev/behaviors.tsv"]), read_predictions("ranks.txt")
    assert list(ranks) == [row[0] for row in rows]
    labels = [[int(entry[-1]) for entry in row[4].split()] for row in rows]
    expected = by_minds_definitions([1 / np.array(own) for own in ranks.values()], labels)
    assert list(result["test"].values())[:4] == pytest.approx(expected, abs=1e-6)


def test_an_unlabelled_test_gets_its_histories_and_a_prediction_file():
    files = dict(FILES["mind"]())
    rows = behaviors(files["MINDsmall_dev/behaviors.tsv"])
    for row in rows:  # new readers, a day later
        row[1:3] = [f"{row[1]}x", row[2].replace("11/15", "11/17").replace("11/16", "11/18")]
        row[4] = " ".join(entry[:-2] for entry in row[4].split())
    files["MINDlarge_test/behaviors.tsv"] = "".join("\t".join(row) + "\n" for row in rows).encode()
    trainer = run("TempRec", converted("mind", files), QUICK)
    assert trainer.result["test"] == {}
    ranks = read_predictions("prediction.txt")
    assert list(ranks) == [row[0] for row in rows]
    assert [sorted(own) for own in ranks.values()] == [list(range(1, len(row[4].split()) + 1)) for row in rows]

    dataset = trainer.outcome.dataset
    places = dataset.fold.log.impressions.publisher["position"].to_numpy()[dataset.requests.impression]
    given = [list(dict.fromkeys(rows[place][3].split())) for place in places]
    assert [] in given
    assert [list(dict.fromkeys(names(dataset, row[row > 0]))) for row in dataset[:]["item_id_list"]] == given


@pytest.mark.parametrize("track", ["frozen", "live"])
def test_a_mind_impression_never_sees_its_own_clicks(track):
    dataset = prepared("DUMN", converted("mind", FILES["mind"]()), **QUICK, track=track, history="session")[3].dataset
    assert not dataset[:]["item_id_list"].any()
    assert not dataset[:]["unclick_list"].any()


def test_ebnerd_is_tested_on_the_publishers_split_and_trained_against_skips():
    files = FILES["ebnerd"]()
    trainer, train, valid, test = prepared("NRMS", converted("ebnerd", files), **QUICK, prediction_file="ranks.txt")
    batch = next(iter(train))
    skipped = train.dataset.fold.skipped.take(train.dataset.requests.impression[batch["example"]]).padded()
    from_skips = (batch["negative_items"].numpy()[:, :, None] == skipped[:, None]).any(axis=2)
    assert from_skips.shape[1] == 4
    assert from_skips.mean() > 0.99
    trainer.evaluate(test, load_best_model=False)
    logged, ranks = pd.read_parquet("download/validation/behaviors.parquet"), read_predictions("ranks.txt")
    assert list(ranks) == list(map(str, logged["impression_id"]))
    labels = list(map(np.isin, logged["article_ids_inview"], logged["article_ids_clicked"]))
    expected = by_minds_definitions([1 / np.array(own) for own in ranks.values()], labels)
    assert list(trainer.result["test"].values())[:4] == pytest.approx(expected, abs=1e-3)
    with pytest.raises(InputError, match="test_period cannot move the split that came with the data"):
        prepared("NRMS", trainer.config["dataset"], **QUICK, test_period="2h")


def test_a_log_without_shown_lists_is_refused():
    with pytest.raises(InputError, match="no protocol 'impression'|no shown lists"):
        run("Pop", converted("globo", FILES["globo"]()), {"protocol": "impression"})
