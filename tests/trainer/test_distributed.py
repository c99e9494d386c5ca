"""Real processes, on loopback with gloo."""

import json
import multiprocessing
import socket
from functools import partial
from pathlib import Path

import pytest
from torch.multiprocessing import start_processes

from recbole_newsfb import Recommender
from recbole_newsfb.cli.run_recbole import main
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.run import run
from recbole_newsfb.trainer import distributed


def flags(settings):
    fixed = {"model": "CARFeedback", "dataset": "small", "ip": "127.0.0.1", "use_gpu": False, "log_tensorboard": False}
    return [f"--{key}={value}" for key, value in (settings | fixed).items()]


def result_of(settings):
    main(flags(settings | {"result_file": "result.json"}))
    return json.loads(Path("result.json").read_text())


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_two_processes_train_and_test_as_one_does(small, port):
    settings = small | {"epochs": 4, "learning_rate": 0.01, "softmax": "full", "track": "live", "update_period": "6h"}
    settings |= {"dropout_prob": 0.0, "id_dropout_prob": 0.0}  # on so few cases, their noise would hide a fault
    settings |= {"freshness": False}  # with it, even an untrained model ranks well
    both = result_of(settings | {"nproc": 2, "port": port})
    alone = run("CARFeedback", "small", settings).result
    untrained = run("CARFeedback", "small", settings | {"learning_rate": 0}).result
    assert both["cases"] == alone["cases"]
    for name in ("hit@20", "ndcg@20"):
        assert both["test"][name] == pytest.approx(alone["test"][name], abs=0.03)
        assert both["test"][name] > untrained["test"][name] + 0.06


def test_two_commands_give_a_checkpoint_the_metrics_that_one_process_does(small, port, monkeypatch):
    # The test above starts its processes afresh. Forking spares these three their imports.
    monkeypatch.setattr("torch.multiprocessing.spawn", partial(start_processes, start_method="fork"))
    settings = small | {"world_size": 2, "port": port, "export_dir": "export"}
    second = multiprocessing.get_context("fork").Process(target=main, args=[flags(settings | {"group_offset": 1})])
    second.start()
    try:
        both = result_of(settings)
        second.join(timeout=120)
        assert second.exitcode == 0
    finally:
        second.kill()
    assert len(Recommender.load("export").recommend(["11"])) == 10
    from recbole.quick_start import load_data_and_model
    from recbole.trainer import Trainer

    (checkpoint,) = Path("saved").glob("*.pth")
    config, model, *_, test = load_data_and_model(checkpoint)
    trainer = Trainer(config, model)
    assert trainer.evaluate(test, model_file=checkpoint) == both["test"]
    assert trainer.result["cases"] == both["cases"]
    assert 0 < both["test"]["coverage@20"] <= 1


def test_a_port_in_use_and_a_rank_outside_the_world_are_named():
    settings = {"process": 0, "processes": 2, "nproc": 2, "offset": 0, "ip": "127.0.0.1"}
    with socket.create_server(("127.0.0.1", 0)) as taken:
        settings["port"] = taken.getsockname()[1]
        with pytest.raises(InputError, match="cannot meet.*in use"):
            distributed.join(settings, "gloo")
        with pytest.raises(InputError, match="within world_size"):
            distributed.join(settings | {"offset": 1}, "gloo")


def test_machines_that_differ_are_refused(data_path, monkeypatch):
    settings, theirs = {"data_path": f"{data_path}/small", "process": 0, "epochs": 3}, {}
    monkeypatch.setattr("torch.distributed.is_initialized", lambda: True)
    monkeypatch.setattr(distributed, "gather", lambda parts: [*parts, parts[0] | theirs])
    distributed.check_alike(settings)
    for key in ("their data", "epochs"):
        theirs[key] = "other"
        with pytest.raises(InputError, match=f"differ in {key}"):
            distributed.check_alike(settings)
