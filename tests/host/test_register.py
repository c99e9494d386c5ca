import json
import subprocess
import sys
from pathlib import Path

import pytest

import recbole_newsfb
from recbole_newsfb.cli.run_recbole import main
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.run import configure
from recbole_newsfb.settings.reading import parse_value, read_settings


def test_importing_the_package_changes_nothing():
    check = "import sys, recbole_newsfb; assert not {'torch', 'recbole', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_recboles_own_functions_give_our_commands_figures(small):
    flags = [f"--{key}={value}" for key, value in small.items()]
    main(["--model=CARFeedback", "--dataset=small", "--result_file=out/result.json", *flags])
    result = json.loads(Path("out/result.json").read_text())
    assert {"load", "epochs", "test"} <= result["seconds"].keys()
    assert (result["protocol"], result["track"], result["fold"], result["made_up"]) == ("news", "frozen", 1, True)

    recbole_newsfb.register()
    from recbole.quick_start import load_data_and_model, run_recbole
    from recbole.trainer import Trainer

    (checkpoint,) = Path("saved").glob("CARFeedback-*.pth")
    assert run_recbole(model="CARFeedback", dataset="small", config_dict=dict(small))["test_result"] == result["test"]
    config, model, _, _, _, test = load_data_and_model(checkpoint)
    assert Trainer(config, model).evaluate(test, load_best_model=False) == result["test"]
    other = run_recbole(model="CARFeedback", dataset="small", config_dict=small | {"seed": 1})
    assert other["test_result"] != result["test"]


def test_ml_100k_keeps_recboles_split_and_gets_a_right_pop():
    main(["-m", "Pop", "-d", "ml-100k", "--result_file", "result.json", "--metrics=[Hit,Coverage,Tail,GiniIndex]"])
    result = json.loads(Path("result.json").read_text())
    assert result["protocol"] == "recbole"
    assert result["test"]["tail@10"] == 0
    assert result["test"]["hit@10"] > 0.5


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--dataset=ml-1m", "no dataset 'ml-1m'.*newsfb convert"),
        ("--dataset=smal", "Did you mean 'small'"),
        ("--model=CarFeedbak", "Did you mean 'CARFeedback'"),
        ("--model=gru4rec", "Did you mean 'GRU4Rec'"),
        ("--protocl=paper", "Did you mean 'protocol'"),
        ("--protocol=paper", "no protocol 'paper'"),
        ("--track=alive", "frozen, live"),
        ("--fold=3", "folds 1 to 1"),
        ("--fold=0", "whole number of 1 or more"),
        ("--epochs=many", "Give a number"),
        ("--test_start=2050-01-01", "split is empty.*test_start"),
        ("--test_start=1999-01-01", "training split is empty"),
        ("--test_period=3", "Give a unit"),
        ("--topk=500", "above the catalogue"),
        ("--metrics=[Hitt]", "Did you mean 'hit'"),
        ("--metrics=[AUC]", "does not fit protocol"),
        ("--valid_metric=MRR@10", "not computed"),
        ("--eval_args={'mode':'uni100'}", "makes its own split"),
        ("--config_files=absent.yaml", "does not exist"),
        ("--result_file=.", "cannot write"),
        ("--time_zone=Mars", "Europe/Oslo"),
        ("--protocols=5", "Write it as"),
        ("--protocols={'news':{'test_perod':'2d'}}", "Did you mean 'test_period'"),
        ("--protocol=recbole --diversity=0.5", "diversity does not apply"),
        ("--protocol=recbole --fold=2", "fold does not apply"),
        ("--protocol=recbole --track=live", "--protocol=news"),
        ("--protocol=impression --cases=last", "cases does not apply"),
        ("--prediction_file=ranks.txt", "--protocol=impression"),
        ("--model=SASRec --embedding_size=32", "SASRec has no setting 'embedding_size'.*hidden_size"),
        ("--metrics=None", "Give names"),
        ("--valid_metric=5", "Give a name"),
        ("--train_neg_sample_args=5", "sample_num"),
        ("--embedding_size=3.5", "whole number"),
        ("--dropout_prob=2", "from 0.0 to 1"),
        ("--model=GRU4Rec --loss_type=NCE", "CE, BPR"),
        ("--test_start=", "is not a time"),
        ("stray", "--key=value"),
    ],
)
def test_a_mistake_gets_one_line_before_any_training(flags, message, data_path):
    with pytest.raises(SystemExit, match=message) as stop:
        main(["--model=CARFeedback", "--dataset=small", f"--data_path={data_path}", *flags.split()])
    assert "\n" not in str(stop.value)
    assert not list(Path().glob("saved/*"))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2017-10-11", "2017-10-11"),
        ("os.getpid()", "os.getpid()"),
        ("1/0", "1/0"),
        ("1/64", 1 / 64),
        ("1e-3", 0.001),
        ("TRUE", True),
        ("~", None),
        ("[Hit, NDCG]", ["Hit", "NDCG"]),
    ],
)
def test_typed_values_are_data(typed, meant):
    assert parse_value("key", typed) == meant


def test_a_config_file_is_data_and_its_errors_name_the_line(small):
    Path("bad.yaml").write_text("epochs: 1\nseed: !!python/object/apply:os.getpid []\n")
    with pytest.raises(SystemExit, match="bad.yaml, line 2"):
        main(["--model=Pop", "--dataset=small", "--config_files=bad.yaml"])
    assert configure("GRU4Rec", "small", small | {"test_start": "2024-03-11"})["test_start"] == "2024-03-11"


def test_an_edited_copy_of_the_datasets_yaml_takes_effect(small):
    Path("mine.yaml").write_text(Path(small["data_path"], "small/small.yaml").read_text().replace("1d", "2d"))
    assert configure("Pop", "small", small)["test_period"] == "1d"
    assert configure("Pop", "small", small | read_settings("mine.yaml"))["test_period"] == "2d"


def test_a_misnamed_model_of_ones_own_is_told_where_it_belongs(small):
    Path("models").mkdir()
    Path("models/mine.py").write_text("class Other: ...")
    for model, message in [("Mine", "mine.py has no class Mine"), ("Other", "must be in models/other.py")]:
        with pytest.raises(InputError, match=message):
            configure(model, "small", small | {"model_dir": "models"})
