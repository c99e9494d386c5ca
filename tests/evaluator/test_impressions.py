import json
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import log_loss, roc_auc_score

from recbole_newsfb import from_frames
from recbole_newsfb.convert.pipeline import convert
from recbole_newsfb.errors import InputError
from recbole_newsfb.evaluator import impression_metrics
from recbole_newsfb.evaluator.impression_metrics import IMPRESSION_METRICS
from recbole_newsfb.evaluator.readers import reader_table
from recbole_newsfb.host import install
from recbole_newsfb.host.datasets import default_metrics
from recbole_newsfb.host.run import run
from tests.convert.fixtures import FILES, unpack
from tests.support import names, prepared

QUICK = {"protocol": "impression", "epochs": 1, "catch_up": False, "embedding_size": 8, "metric_decimal_place": 8}
TIED = {"protocol": "impression", "metric_decimal_place": 8}  # for Pop, which gives all new articles one score


def ranked(scores):
    return np.argsort(np.argsort(-np.array(scores), kind="stable")) + 1


def shown(scores, labels):
    return np.cumsum([0, *map(len, scores)]), np.concatenate(scores), np.concatenate(labels) > 0


def figures(scores, labels, readers):
    data = {"rec.shown": shown(scores, labels), "rec.readers": np.array(readers)}
    data["rec.ranks"] = np.concatenate([ranked(own) for own in scores])
    metrics = [metric({"metric_decimal_place": 8}) for metric in IMPRESSION_METRICS]
    return [value for metric in metrics for value in metric.calculate_metric(data).values()]


def by_minds_definitions(ranks, labels):
    """Impression AUC, MRR, nDCG@5 and nDCG@10, one list at a time. Both leaderboards score a rank as its inverse."""

    def gain(order, k):
        return sum((2**clicked - 1) / np.log2(place + 2) for place, clicked in enumerate(order[:k]))

    rows = []
    for rank, label in zip(ranks, labels, strict=True):
        assert sorted(rank) == list(range(1, len(label) + 1))
        order = np.array(label, int)[np.argsort(rank)]
        auc = np.nan if all(label) else roc_auc_score(label, 1 / np.array(rank, float))
        mrr = sum(clicked / (place + 1) for place, clicked in enumerate(order)) / sum(order)
        rows.append([auc, mrr, *(gain(order, k) / gain(sorted(order, reverse=True), k) for k in (5, 10))])
    return np.nanmean(rows, axis=0)


def test_values_worked_out_by_hand():
    scores, labels = [[0.9, 0.8, 0.4, 0.1], [0.5, 0.5, 0.2], [0.3]], [[1, 0, 1, 0], [0, 1, 0], [1]]
    auc = (3 / 4 + 1 / 2) / 2  # the last list has no pair
    mrr = ((1 + 1 / 3) / 2 + 1 / 2 + 1) / 3
    pooled = (4 + 2 + 2.5 + 2) / 16
    by_reader = (3 / 4 + (1.5 + 1) / 4) / 2
    loss = -np.log([0.9, 0.2, 0.4, 0.9, 0.5, 0.5, 0.8, 0.3]).mean()
    assert figures(scores, labels, [7, 2, 2]) == pytest.approx([auc, mrr, pooled, by_reader, loss])
    assert figures(scores, labels, [0, 2, 3])[3] == 1.5 / 2  # the first reader is unknown, and the last has no unclick


def random_lists(count):
    """With many ties, and with readers who differ in how well they are served."""
    random = np.random.default_rng(0)
    readers, sizes = random.integers(1, count // 4, count), random.integers(1, 15, count)
    labels = [random.permutation(size) < random.integers(1, 4) for size in sizes]
    lifts = [label * (reader % 3) for label, reader in zip(labels, readers, strict=True)]
    return [(random.integers(1, 6, len(lift)) + lift) / 8 for lift in lifts], labels, readers


def test_tied_random_lists_agree_with_the_definitions_in_any_chunks(monkeypatch):
    monkeypatch.setattr(impression_metrics, "SHOWN_AT_ONCE", 50)
    scores, labels, readers = random_lists(80)
    offsets, flat, clicked = shown(scores, labels)
    owners = np.repeat(readers, np.diff(offsets))
    by_reader = np.mean([roc_auc_score(clicked[owners == one], flat[owners == one]) for one in set(readers)])
    within = by_minds_definitions(map(ranked, scores), labels)[:2]
    expected = [*within, roc_auc_score(clicked, flat), by_reader, log_loss(clicked, flat)]
    assert figures(scores, labels, readers) == pytest.approx(expected)
    assert figures([own - 0.5 for own in scores], labels, readers)[3] == pytest.approx(by_reader)


def test_readers_values_have_the_mean_and_the_variance_of_their_metric():
    scores, labels, readers = random_lists(240)
    names = ["pooledauc", "readerauc", "pooledlogloss"]
    table = reader_table(SimpleNamespace(reader=readers, session=readers), *shown(scores, labels), names)[names]
    assert table.mean().tolist() == pytest.approx(figures(scores, labels, readers)[2:])

    def without(reader):
        kept = np.flatnonzero(readers != reader)
        return figures([scores[case] for case in kept], [labels[case] for case in kept], readers[kept])[2:]

    jackknife = (len(table) - 1) * np.var([without(reader) for reader in set(readers)], axis=0)
    assert (table.var() / len(table)).tolist() == pytest.approx(jackknife, rel=0.05)


def test_a_log_loss_is_a_default_only_where_training_samples_no_skips():
    of_one = {"rec.shown", "rec.probabilities"}
    install()
    assert default_metrics(of_one, None) == ["PooledAUC", "PooledLogLoss"]
    assert "PooledLogLoss" not in default_metrics(of_one | {"rec.ranks"}, None)


@pytest.mark.parametrize("model", ["TempRec", "DUMN", "GRU4Rec", "DeepFM", "BPR", "Pop"])
def test_a_run_reports_what_the_models_own_predictions_come_to(model, small):
    trainer = run(model, "small", small | QUICK | {"sample_cases": 40, "MAX_ITEM_LIST_LENGTH": 5})
    dataset = trainer.outcome.dataset
    logged = pd.read_parquet(Path(small["data_path"], "small/impressions.parquet")).iloc[dataset.requests.impression]
    for case, listed in enumerate(logged["shown"]):
        batch = dataset.with_targets(dataset.requests[np.full(len(listed), case)])
        batch["item_id"] = torch.tensor(dataset.fold.item_of[listed + 1]).long()
        with torch.no_grad():
            own = trainer.model.predict(dataset.join(batch))
        np.testing.assert_allclose(trainer.outcome.all.scores[case], own, atol=1e-5)
        assert (np.diff(trainer.outcome.all.scores[case][trainer.outcome.all.ranks[case].argsort()]) <= 0).all()
    assert "pooledlogloss" not in trainer.result["test"]  # these lists hold several articles
    keys = ["impressionauc", "impressionmrr", "ndcg@5", "ndcg@10"]
    expected = by_minds_definitions(trainer.outcome.all.ranks, logged["clicked"])
    assert [trainer.result["test"][key] for key in keys] == pytest.approx(expected, abs=1e-6)
    assert trainer.outcome.cases[keys].mean().tolist() == pytest.approx(expected)


def behaviors(text):
    return [line.split("\t") for line in text.decode().splitlines()]


def read_predictions(path, name):
    """From a zip that must hold this file alone."""
    with zipfile.ZipFile(path) as archive:
        assert archive.namelist() == [name]
        return {number: json.loads(ranks) for number, ranks in map(str.split, archive.read(name).decode().splitlines())}


def converted(source, files):
    convert(source, [unpack(files, Path("download"))], Path("atomic_files", source))
    return source


def test_minds_scorer_would_give_the_prediction_file_our_figures():
    files = FILES["mind"]()
    result = run("Pop", converted("mind", files), TIED | {"prediction_file": "ranks.zip"}).result
    run("Pop", "mind", TIED | {"prediction_file": "ranks.txt"})
    assert Path("ranks.txt").read_bytes() == zipfile.Path("ranks.zip", "prediction.txt").read_bytes()
    rows, ranks = behaviors(files["MINDsmall_dev/behaviors.tsv"]), read_predictions("ranks.zip", "prediction.txt")
    assert list(ranks) == [row[0] for row in rows]
    labels = [[int(entry[-1]) for entry in row[4].split()] for row in rows]
    expected = by_minds_definitions(ranks.values(), labels)
    assert list(result["test"].values())[:4] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("place", [0, 4])
def test_a_tie_is_blind_to_where_the_click_was_logged(place):
    def rows(articles):
        number = np.arange(2000)
        columns = {"session_id": number // 10, "impression_id": number // 5, "clicked": number % 5 == place}
        return pd.DataFrame(columns | {"article_id": articles + number % 10})

    from_frames(name="tied", train=rows(0), valid=rows(0), test=rows(10))
    result = run("Pop", "tied", TIED).result["test"]
    chance = [1 / 2, np.mean([1, 1 / 2, 1 / 3, 1 / 4, 1 / 5])]
    assert [result["impressionauc"], result["impressionmrr"]] == pytest.approx(chance, abs=0.05)
    assert result["pooledauc"] == 0.5


def test_an_unlabelled_test_gets_its_histories_and_a_prediction_file():
    files = dict(FILES["mind"]())
    rows = behaviors(files["MINDsmall_dev/behaviors.tsv"])
    for row in rows:  # new readers, a day later
        row[1:3] = [f"{row[1]}x", row[2].replace("11/15", "11/17").replace("11/16", "11/18")]
        row[4] = " ".join(entry[:-2] for entry in row[4].split())
    files["MINDlarge_test/behaviors.tsv"] = "".join("\t".join(row) + "\n" for row in rows).encode()
    trainer = run("TempRec", converted("mind", files), QUICK)
    assert trainer.result["test"] == {}
    ranks = read_predictions("prediction.zip", "prediction.txt")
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
    trainer, train, valid, test = prepared("NRMS", converted("ebnerd", files), **QUICK, prediction_file="ranks.zip")
    batch = next(iter(train))
    skipped = train.dataset.fold.skipped.take(train.dataset.requests.impression[batch["example"]]).padded()
    from_skips = (batch["negative_items"].numpy()[:, :, None] == skipped[:, None]).any(axis=2)
    assert from_skips.shape[1] == 4
    assert from_skips.mean() > 0.99
    trainer.evaluate(test, load_best_model=False)
    logged = pd.read_parquet("download/validation/behaviors.parquet")
    ranks = read_predictions("ranks.zip", "predictions.txt")
    assert list(ranks) == list(map(str, logged["impression_id"]))
    labels = list(map(np.isin, logged["article_ids_inview"], logged["article_ids_clicked"]))
    expected = by_minds_definitions(ranks.values(), labels)
    assert list(trainer.result["test"].values())[:4] == pytest.approx(expected, abs=1e-6)
    with pytest.raises(InputError, match="test_period cannot move the split that came with the data"):
        prepared("NRMS", trainer.config["dataset"], **QUICK, test_period="2h")


def test_a_log_without_shown_lists_is_refused():
    with pytest.raises(InputError, match="no protocol 'impression'|no shown lists"):
        run("Pop", converted("globo", FILES["globo"]()), {"protocol": "impression"})
