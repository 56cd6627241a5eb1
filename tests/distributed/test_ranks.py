"""Real MPI processes on this machine."""

import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest
from support import on_ranks
from support.on_ranks import finish, launch, saved_network

from chainrule.training.distributed import world

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="mpich has no Windows wheel")

LIKE_ONE_PROCESS = [
    "each_rank_with_its_own_seed",
    "batch_norm_dropout_and_every_option",
    "a_graph",
    "padded_words",
    "random_networks",
    "two_threads_each",
    "large_and_small_gradients",
    "batches",
    "a_callback_on_rank_0_edits_and_stops",
    "divergence",
    "interrupted_on_the_last_rank_then_resumed",
]


def start(ranks, folder, *names):
    return launch(ranks, "-m", "support.on_ranks", folder, *names)


@pytest.fixture(scope="module", params=[2, pytest.param(3, marks=pytest.mark.thorough)])
def outcomes(request, tmp_path_factory):
    """One job runs everything, which also shows that a failed fit leaves the ranks in step."""
    folder = tmp_path_factory.mktemp("ranks")
    status, out, err = finish(start(request.param, folder, "faults", "cores", *LIKE_ONE_PROCESS))
    assert (status, out) == (0, ""), err
    assert [path.name for path in folder.glob("*.safetensors")] == ["rank0.safetensors"]
    return [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(request.param)]


@pytest.mark.parametrize("name", LIKE_ONE_PROCESS)
def test_ranks_give_the_weights_and_history_of_one_process(outcomes, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    alone = getattr(on_ranks, name)(None)
    for outcome in outcomes:
        assert outcome[name].keys() == alone.keys()
        for key, expected in alone.items():
            np.testing.assert_allclose(outcome[name][key], expected, 1e-10, 1e-12, err_msg=key)
            np.testing.assert_array_equal(outcome[name][key], outcomes[0][name][key])


def test_ranks_on_one_machine_share_its_cores_while_they_train(outcomes):
    for outcome in outcomes:
        during, after = outcome["cores"]
        assert during == max(1, after // len(outcomes))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("values", "need the same x"),
        ("length", "float64[36, 5]"),
        ("nan", "sample 0 is not finite"),
        ("epochs", "need the same epochs, but rank 0 has 3"),
        ("rate", "need the same optimizer"),
        ("layers", "need the same layers"),
        ("validation", "need the same validation"),
        ("fewer batches", "out of step"),
        ("callback", "lost"),
    ],
)
def test_a_fault_on_one_rank_is_an_error_on_all(outcomes, fault, cause):
    for outcome in outcomes:
        assert cause in outcome["faults"][fault]


@pytest.mark.parametrize("name", ["the_first_rank_is_killed", "the_last_rank_is_killed"])
def test_a_killed_rank_ends_the_job_and_leaves_a_checkpoint_to_resume(tmp_path, name):
    status, _, _ = finish(start(2, tmp_path, name))
    assert status != 0
    saved, alone = saved_network(tmp_path / "run.safetensors"), on_ranks.dense_net()
    on_ranks.fit(alone, None, epochs=2)
    assert saved.steps_trained == alone.steps_trained
    np.testing.assert_allclose(saved.parameters["W1"], alone.parameters["W1"], 1e-10)

    # One process can go on from where two were.
    options = {"epochs": 10**9, "callback": lambda epoch, _: epoch == 4}
    path, whole = tmp_path / "run.safetensors", on_ranks.fit(on_ranks.dense_net(), None, **options)
    resumed = on_ranks.fit(on_ranks.dense_net(), None, checkpoint=path, resume=True, **options)
    np.testing.assert_allclose(resumed["W1"], whole["W1"], 1e-10)


def test_ctrl_c_on_the_launcher_stops_every_rank_after_a_last_checkpoint(tmp_path):
    job = start(2, tmp_path, "endless")
    assert job.stdout.readline().strip() == "training"
    job.send_signal(signal.SIGINT)
    _, _, err = finish(job)
    assert err.splitlines()[-1] == "KeyboardInterrupt"
    assert saved_network(tmp_path / "run.safetensors").steps_trained >= 12


def test_a_rank_that_fails_alone_outside_fit_ends_the_job(tmp_path):
    status, _, err = finish(start(2, tmp_path, "the_last_rank_fails_before_fit"))
    assert status != 0
    assert "rank 1 ends the job: OSError: no data here" in err


def test_a_mistake_that_all_ranks_make_is_reported_once(tmp_path):
    status, _, err = finish(start(3, tmp_path, "all_ranks_fail"))
    assert status == 1
    assert err.count("ValueError: the same mistake") == 1


def test_a_launcher_from_another_mpi_is_refused_before_every_process_trains_alone():
    script = "from chainrule.network import world\nwith world(): pass"
    environment = os.environ | {"OMPI_COMM_WORLD_SIZE": "4"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert b"started 4 processes, but each is alone" in done.stderr


def test_a_missing_mpi4py_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    with pytest.raises(ImportError, match=r"pip install \"\.\[mpi\]\""), world():
        pass


def test_comm_must_be_a_communicator():
    with pytest.raises(TypeError, match="mpi4py communicator"):
        on_ranks.fit(on_ranks.dense_net(), True)
