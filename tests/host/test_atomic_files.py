"""Hand-written atomic files, under RecBole's splits and under ours."""

from pathlib import Path
from time import gmtime, strftime

import numpy as np
import pytest
import torch

import recbole_newsfb
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.run import configure, run
from recbole_newsfb.settings.names import RECBOLE_PROPERTIES
from recbole_newsfb.settings.reading import read_settings
from tests.ring import ARTICLES, HEADER, QUICK, START, convert, ring, write
from tests.support import names, prepared

BOTH = pytest.mark.parametrize("protocol", ["recbole", "news"])
ITEMS = [f"a{k}" for k in range(ARTICLES)]
LISTS = "session_id:token item_id_list:token_seq item_id:token"


def cases(loader):
    """Each row's list and target, in raw ids."""
    rows = loader.dataset[list(range(len(loader.dataset)))]
    lists = zip(rows["item_id_list"], rows["item_id"], strict=True)
    return sorted(" ".join(names(loader.dataset, [*items[items > 0], target])) for items, target in lists)


def all_cases(**settings):
    return [cases(loader) for loader in prepared("GRU4Rec", "d", **QUICK | settings)[1:]]


@BOTH
@pytest.mark.parametrize(("unit", "step"), [(1, 10), (1, 0.0001), (1000, 1), (10**6, 1)])
def test_clicks_come_out_in_time_order_however_close(protocol, unit, step):
    close = [("z", f"a{k}", (START + 149_500) * unit + step * k) for k in range(5)]
    write("inter", HEADER, [(*row[:2], row[2] * unit) for row in ring()] + close[::-1])
    assert "a0 a1 a2 a3 a4" in all_cases(protocol=protocol)[2]


def test_times_spelt_as_digits_and_a_few_wrong_clocks_leave_the_split_as_it_is(caplog):
    write("inter", HEADER, ring())
    expected = all_cases(protocol="news")
    write("inter", HEADER, [(*row[:2], strftime("%Y%m%d%H%M%S", gmtime(row[2]))) for row in ring()])
    assert all_cases(protocol="news") == expected
    wrong = [(f"wrong{start}", f"a{k}", start + k) for start in (0, 4e9, 4.1e9) for k in range(2)]
    write("inter", HEADER, ring() + wrong)
    assert all_cases(protocol="news") == expected
    assert "Left out 3 sessions" in caplog.text


def test_a_split_by_time_is_exact_and_models_still_get_floats():
    write("inter", HEADER, [(f"u{k}", f"a{k}", START - k) for k in range(10)])
    split = {"split": {"RS": [8, 1, 1]}, "order": "TO", "group_by": "none"}
    test = prepared("BPR", "d", eval_args=split, topk=1)[3].dataset
    assert names(test, test.inter_feat["item_id"]) == ["a0"]
    assert test.inter_feat["timestamp"].dtype == torch.float32


@BOTH
@pytest.mark.parametrize(
    ("header", "options", "settings"),
    [
        ("session_id:token article_id:token time:float", {}, {}),
        (HEADER, {"encoding": "utf-8-sig", "newline": "\r\n"}, {}),
        (HEADER, {"encoding": "utf-16"}, {"encoding": "utf-16"}),
        (HEADER, {"separator": ","}, {"field_separator": ","}),
    ],
)
def test_a_file_saved_another_way_gives_the_same_figures(protocol, header, options, settings):
    quick = QUICK | {"protocol": protocol, "epochs": 1}
    write("inter", HEADER, ring())
    expected = run("GRU4Rec", "d", quick).result["test"]
    write("inter", header, [*ring(), ()], **options)
    assert run("GRU4Rec", "d", quick | settings).result["test"] == expected


@BOTH
def test_no_row_is_lost_to_a_quote_a_label_or_an_odd_id(protocol):
    odd = {"a1": "NA", "a2": "null", "a3": "5%20"}
    rows = [(session, odd.get(item, item), time) for session, item, time in ring()]
    write("inter", HEADER, rows)
    expected = all_cases(protocol=protocol)
    assert {"NA", "null", "5%20"} <= set(" ".join(expected[0]).split())
    notes = {7: '"Never', 300: 'a 55" screen'}
    both = [[(*row, 1, notes.get(n, "")), (row[0], "skipped", row[2], 0, "")] for n, row in enumerate(rows)]
    write("inter", HEADER + " clicked:float note:token", sum(both, []))
    assert all_cases(protocol=protocol) == expected
    write("inter", HEADER + " label:float note:token", sum(both, []))
    assert all_cases(protocol=protocol) == expected
    assert all_cases(protocol=protocol, load_col={"inter": ["user_id", "item_id", "timestamp"]}) == expected
    assert "skipped" in " ".join(all_cases(protocol=protocol, unused_col={"inter": ["label"]})[0])


def test_threshold_and_the_item_file_choose_the_clicks():
    write("inter", HEADER + " rating:float", [(*row, 1 if row[1] == "a1" else 5) for row in ring()])
    write("item", "item_id:token", [(item,) for item in ITEMS if item != "a2"])

    def clicked(**settings):
        return set(" ".join(all_cases(protocol="news", **settings)[0]).split())

    assert clicked() == set(ITEMS)
    assert clicked(threshold={"rating": 4}) == set(ITEMS) - {"a1"}
    assert clicked(filter_inter_by_user_or_item=True) == set(ITEMS) - {"a2"}


@BOTH
def test_categories_titles_and_vectors_need_no_config(protocol):
    write("inter", HEADER, ring())
    rows = [(item, f"c{k}", f"word{k} news", f"{k} 1") for k, item in enumerate(ITEMS)]
    write("item", "item_id:token category:token title:token_seq content:float_seq", rows)
    assert run("Pop", "d", {"protocol": protocol, "metrics": ["Hit", "ILD"], "topk": 5}).result["test"]["ild@5"] == 1
    trainer, train, *_ = prepared("NRMS", "d", protocol=protocol, topk=1)
    (encoder,) = [part for part in trainer.model.modules() if hasattr(part, "described")]
    assert list(encoder.views) == ["title"] and encoder.present[1:, 0].all()
    vector = encoder.pretrained[0].vectors[train.dataset.token2id("item_id", "a7")]
    assert vector[0] / vector[1] == pytest.approx(7)


def test_dates_and_publish_times_are_read():
    write("inter", "user_id:token item_id:token timestamp:token", [(*r[:2], np.datetime64(r[2], "s")) for r in ring()])
    write("item", "item_id:token published:float", [("a7", START - 60), ("never", START + 5)])
    dataset = prepared("Pop", "d", protocol="news", topk=1)[1].dataset
    assert dataset.fold.period.begin == START * 1000
    assert dataset.catalogue.available_at[dataset.token2id("item_id", "never")] == (START + 5) * 1000


@BOTH
def test_pretrained_vectors_follow_their_articles(protocol):
    write("inter", HEADER, ring())
    write("itememb", "iid:token vec:float_seq", [(item, f"{k} {k + 0.5}") for k, item in enumerate(ITEMS)][::-1])
    keys = {"additional_feat_suffix": ["itememb"], "alias_of_item_id": ["iid"], "preload_weight": {"iid": "vec"}}
    dataset = prepared("GRU4Rec", "d", protocol=protocol, **QUICK, **keys)[1].dataset
    assert dataset.get_preload_weight("iid")[dataset.token2id("item_id", "a7")].tolist() == [7, 7.5]


@BOTH
@pytest.mark.parametrize("model", ["GRU4RecF", "FM", "DSSM"])
def test_any_column_of_the_item_and_user_files_reaches_the_models_that_take_features(protocol, model):
    write("inter", HEADER + " label:float", [(*row, int(n % 7 > 0)) for n, row in enumerate(ring())])
    write(
        "item",
        "item_id:token genre:token tags:token_seq price:float",
        [(a, f"g{k % 4}", f"x t{k}", k) for k, a in enumerate(ITEMS)],
    )
    write("user", "user_id:token age:token", [(f"s{n}", f"y{n % 3}") for n in range(150)])
    trainer = run(model, "d", {"protocol": protocol, "epochs": 1, "topk": 1})
    dataset = trainer.config.training_data
    assert dataset.id2token("genre", dataset.item_feat["genre"][dataset.token2id("item_id", "a7")]) == "g3"
    if model == "GRU4RecF":
        assert trainer.model.selected_features == ["genre", "tags"]
        return
    if model == "DSSM":  # its two towers take no field of the request
        assert "genre" in trainer.model.token_field_names
        return
    assert {"genre", "age"} <= set(trainer.model.token_field_names) and trainer.model.token_seq_field_names == ["tags"]
    if protocol == "news":
        sessions = dataset.fold.log.sessions.raw(dataset.requests.session)
        assert list(dataset.id2token("age", dataset[:]["age"])) == [f"y{int(name[1:]) % 3}" for name in sessions]


def write_lists(parts):
    """Every prefix of every session, longest first. Returns each part's cases."""
    expected = {}
    for part, first in parts.items():
        walks = [[f"a{(n + step) % ARTICLES}" for step in range(2 + n % 7)] for n in range(first, first + 40)]
        rows = [(n, " ".join(w[:end]), w[end]) for n, w in enumerate(walks) for end in range(len(w) - 1, 0, -1)]
        del rows[5]  # so that one session has a gap
        write(f"{part}.inter", LISTS, rows)
        expected[part] = sorted(" ".join([*earlier.split()[-5:], target]) for _, earlier, target in rows)
    return expected


@pytest.mark.parametrize("protocol", ["recbole", "given"])
def test_each_row_of_presplit_lists_is_one_case(protocol):
    expected = write_lists({"train": 0, "valid": 3, "test": 9})
    assert all_cases(protocol=protocol) == list(expected.values())


def test_presplit_lists_give_every_family_the_same_cases():
    expected = write_lists({"train": 0, "test": 9})
    keys = {"benchmark_filename": ["train", "test"], "topk": 1, "epochs": 1, "neg_sampling": None}
    for model, protocol in [("Caser", "recbole"), ("SPop", "given"), ("BPR", "given")]:
        result = run(model, "d", keys).result
        assert (result["protocol"], result["cases"]) == (protocol, len(expected["test"]))
    with pytest.raises(InputError, match="item_id_list, which BPR would pass over"):
        configure("BPR", "d", keys | {"protocol": "recbole"})


def test_recboles_session_example_builds_two_parts():
    recbole_newsfb.register()
    from recbole.data import create_dataset

    expected = write_lists({"train": 0, "test": 9})
    keys = {"USER_ID_FIELD": "session_id", "load_col": None, "neg_sampling": None, "alias_of_item_id": ["item_id_list"]}
    parts = create_dataset(configure("GRU4Rec", "d", keys | {"benchmark_filename": ["train", "test"]})).build()
    assert [len(part) for part in parts] == [len(part) for part in expected.values()]


@pytest.mark.parametrize("protocol", ["recbole", "given"])
@pytest.mark.parametrize("columns", [2, 3])
def test_presplit_clicks_keep_their_parts(protocol, columns):
    for part, rows in {"a": ring()[:400], "b": ring()[400:440], "c": ring()[440:]}.items():
        write(f"{part}.inter", " ".join(HEADER.split()[:columns]), [row[:columns] for row in rows])
    train, valid, test = all_cases(protocol=protocol, benchmark_filename=["a", "b", "c"])
    assert (len(train), len(valid), len(test)) == (300, 30, 120)
    assert " ".join(item for _, item, _ in ring()[-4:]) in test


def test_a_user_in_several_parts_keeps_the_earlier_ones_as_history():
    for part, steps in {"train": [0, 1], "valid": [2], "test": [3]}.items():
        write(f"{part}.inter", HEADER, [("u", f"a{step}", START - step * (part == "test")) for step in steps])
    assert all_cases() == [["a0 a1"], ["a0 a1 a2"], ["a0 a1 a2 a3"]]
    with pytest.raises(InputError, match="'u' is in several files"):
        all_cases(protocol="given")


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("GRU4Rec", {"field_separator": ","}, "line 1: cannot read .* or set field_separator"),
        ("GRU4Rec", {"TIME_FIELD": "time"}, "no column 'time'. .*TIME_FIELD"),
        ("GRU4Rec", {"load_col": {"inter": ["user_id", "item_id"]}}, "Add timestamp to load_col"),
        ("GRU4Rec", {"load_col": {"inter": ["user_id", "item_id", "dewll"]}}, "no column 'dewll'"),
        ("GRU4Rec", {"load_col": ["user_id"]}, "Write it as"),
        ("GRU4Rec", {"repeatable": False}, "set `repeatable` as `True`"),
        ("GRU4Rec", {"val_interval": {"price": "[0,1]"}}, r"Field \[price\] not defined"),
        ("GRU4Rec", {"benchmark_filename": ["train"]}, r"\[train, test\]"),
        ("GRU4Rec", {"neg_sampling": {"uniform": 1}}, "train_neg_sample_args"),
        ("GRU4Rec", {"catch_up_epochs": 2}, "does not apply"),
        ("GRU4Rec", {"update_period": "2h"}, "does not apply"),
        ("GRU4Rec", {"topk": 50}, "above the catalogue"),
        ("GRU4RecF", {}, "needs selected_features"),
        ("GRU4Rec", {"metrics": ["ILD"]}, "needs the column category"),
        ("FM", {"eval_args": {"mode": "full"}, "metrics": ["Hit"]}, "needs labels"),
        ("DUMN", {"protocol": "recbole"}, "needs labels"),
        *[(name, {"protocol": "recbole"}, "Leave out protocol") for name in ("STAN", "RecentPop", "SPop", "CARTrend")],
    ],
)
def test_a_slip_gets_one_line(model, settings, message):
    write("inter", HEADER, ring())
    with pytest.raises(InputError, match=message):
        prepared(model, "d", **settings)


@BOTH
@pytest.mark.parametrize(("cell", "problem"), [("noon", "not a number"), ("inf", "infinite")])
def test_a_bad_cell_is_named_by_its_line(protocol, cell, problem):
    write("inter", HEADER, [*ring()[:9], (), ("s", "a1", cell)])
    with pytest.raises(InputError, match=f"d.inter, line 12: timestamp '{cell}' is {problem}"):
        prepared("GRU4Rec", "d", protocol=protocol)


@pytest.mark.parametrize(
    ("column", "rows", "message"),
    [
        ("category:token", [], "lists none of the clicked articles"),
        ("category:token", [("A1", "sport")], "lists none of the clicked articles"),
        ("published:float", [("a1", 45245.5), ("a2", "")], "clicks' clock"),  # a spreadsheet's day number
        ("published:float", [("a1", 2 * START)], "clicks' clock"),
        ("words:token", [("a1", "Infinity")], "line 2: words 'Infinity' is infinite"),
    ],
)
def test_articles_that_do_not_fit_the_clicks_are_refused(column, rows, message):
    write("inter", HEADER, ring())
    write("item", f"item_id:token {column}", rows)
    with pytest.raises(InputError, match=message):
        prepared("Pop", "d", protocol="news")


@pytest.mark.parametrize("converted", [False, True])
def test_no_data_key_of_recboles_is_passed_over_under_a_protocol(converted):
    """Each is given a value that names nothing in the files, so that one which is read must be refused."""
    convert(ring()) if converted else write("inter", HEADER, ring())
    values = {
        **dict.fromkeys(["seq_len", "threshold"], {"x": 1}),
        **dict.fromkeys(["load_col", "unload_col", "unused_col"], {"inter": ["x"]}),
        **dict.fromkeys(["preload_weight", "val_interval", "discretization"], {"x": "y"}),
        **{"rm_dup_inter": "first", "normalize_all": True, "kg_reverse_r": True, "benchmark_filename": ["x", "y"]},
    }
    # These name a batch's fields, or take effect only with a column that is not here.
    harmless = {"NEG_PREFIX", "ITEM_LIST_LENGTH_FIELD", "LIST_SUFFIX", "MAX_ITEM_LIST_LENGTH", "LABEL_FIELD"}
    harmless |= set() if converted else {"seq_separator", "filter_inter_by_user_or_item"}
    defaults = read_settings(RECBOLE_PROPERTIES / "dataset/sample.yaml")
    for key in defaults.keys() - harmless - {"filter_inter_by_user_or_item"}:
        with pytest.raises(InputError):
            value = values.get(key, "x" if isinstance(defaults[key], str) else ["x"])
            prepared("Pop", "d", protocol="news", topk=1, **{key: value})
            print(key, "was passed over")


def test_saved_loaders_give_the_same_figure_and_never_outlive_their_data():
    write("inter", HEADER, ring())
    quick = QUICK | {"epochs": 1, "checkpoint_dir": "saved", "metrics": ["MRR"], "topk": 10}
    saving = {"save_dataloaders": True, "save_dataset": True}
    figures = [run("GRU4Rec", "d", quick | more).result["test"] for more in ({}, saving, saving)]
    assert figures[0] == figures[1] == figures[2]
    assert Path("saved/d-for-GRU4Rec-dataloader.pth").exists()
    assert len(prepared("GRU4Rec", "d", **quick | {"train_batch_size": 10})[1]) == 15
    write("inter", HEADER, ring(sessions=100))
    assert run("GRU4Rec", "d", quick).result["cases"] == 100
