import errno
import subprocess
import sys
from pathlib import Path

import pytest

from recbole_newsfb.cli import plain_errors, run_recbole
from recbole_newsfb.host.early import check_early

SLIPS = {
    "run_recbole --model=CARFeedbak --dataset=demo": "Did you mean 'CARFeedback'",
    "run_recbole --model=gru4rec --dataset=demo": "Did you mean 'GRU4Rec'",
    "run_recbole --model=Pop --dataset=dmeo": "Did you mean 'demo'",
    "run_recbole --model=Pop --dataset=demo --epoch=1": "Did you mean 'epochs'",
    "run_recbole --model=Pop --dataset=demo --track=warm": "Choose one of: frozen, live",
    "run_recbole --model=Pop --dataset=demo --fold=0": "Give a whole number of 1 or more",
    "run_recbole --config_files=none.yaml": "none.yaml does not exist",
    "newsfb convert log none.csv": "none.csv does not exist",
    "newsfb describe none": "There is no dataset 'none'",
    "newsfb recommend none --session=1": "none does not exist",
    "newsfb benchmark slip.yaml": "slip.yaml: model STAM: There is no model 'STAM'",
}


@pytest.mark.parametrize("command", SLIPS)
def test_a_slip_is_answered_without_the_slow_libraries(command):
    Path("slip.yaml").write_text("{dataset: demo, models: [Pop, STAM]}")
    program, *arguments = command.split()
    script = f"import sys; sys.modules.update(torch=None, pandas=None); from recbole_newsfb.cli import {program}"
    done = subprocess.run([sys.executable, "-c", f"{script}; {program}.main()", *arguments], capture_output=True)
    (line,) = done.stderr.decode().splitlines()
    assert done.returncode == 1 and SLIPS[command] in line


@pytest.mark.parametrize(("code", "remedy"), [(errno.ENOSPC, "Free some space"), (errno.EROFS, "another folder")])
def test_the_systems_errors_get_a_remedy(code, remedy):
    with pytest.raises(SystemExit, match=remedy), plain_errors():
        raise OSError(code, "no")


def test_a_checkpoint_that_does_not_fit_leaves_nothing_behind(data_path, monkeypatch):
    def half(state, path, **options):
        path.write_text("half")
        raise RuntimeError("unexpected pos")

    monkeypatch.setattr("torch.save", half)
    with pytest.raises(SystemExit, match=r"Cannot write the checkpoint \(unexpected pos\). Is .*saved full"):
        run_recbole.main(["--model=Pop", "--dataset=small", f"--data_path={data_path}"])
    assert not list(Path("saved").iterdir())


@pytest.mark.parametrize(("model", "settings"), [("DiffRec", {"time-aware": "True"}), ("XGBoost", {"topk": "(5, 10)"})])
def test_recboles_odder_names_pass_the_early_check_and_a_datasets_name_is_no_key(model, settings):
    check_early(model, "ml-100k", settings)
    with pytest.raises(ValueError, match="There is no setting 'ml-1m'"):
        check_early(model, "ml-100k", settings | {"ml-1m": 1})
