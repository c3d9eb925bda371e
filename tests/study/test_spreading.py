"""Runs side by side, and on a real Ray cluster, against the same runs one after another."""

import pickle
import threading
import time
from pathlib import Path, PureWindowsPath

import pytest
from making import write
from scripted import write_study

import seatrial

load_file = pytest.importorskip("safetensors.numpy").load_file


@pytest.fixture(scope="module")
def study(survey, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    seatrial.train(survey, "yolo11n", folder / "start", epochs=1, size=64)
    entries = "[train]\nmodel = 'yolo11n'\nepochs = 3\nsize = 64\n[entries.a]\n[entries.b]\nweights = 'start'"
    return write(folder / "s.toml", f"data = '{survey}'\nseeds = [1, 2]\nresamples = 64\n{entries}")


def outcome(study, name, **options):
    result = seatrial.run(study, study.parent / name, device="cpu", threads=1, **options)
    files = sorted((study.parent / name).glob("runs/*/weights.safetensors"))
    return result.comparison, [{key: value.tobytes() for key, value in load_file(file).items()} for file in files]


@pytest.fixture(scope="module")
def in_turn(study):
    return outcome(study, "in-turn")


def test_side_by_side(study, in_turn):
    assert outcome(study, "side-by-side", jobs=2) == in_turn


def test_a_windows_path_reaches_a_worker_as_one_of_its_own():
    pytest.importorskip("ray")
    from seatrial.study.cluster import _pickle_portably

    names = {PureWindowsPath(r"C:\survey\a.png"): "images/0.png"}
    assert pickle.loads(_pickle_portably(names)) == {Path("C:/survey/a.png"): "images/0.png"}


def test_on_two_nodes_of_which_one_is_killed(study, in_turn, tmp_path):
    ray = pytest.importorskip("ray")
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 200 << 20, "node_ip_address": "127.0.0.1"}
    cluster, killed = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False}), []
    doomed = cluster.add_node(**node)

    def kill_when_both_are_busy():
        for _ in range(1200):
            time.sleep(0.1)
            if (
                ray.is_initialized()
                and ray.cluster_resources().get("CPU") == 2
                and not ray.available_resources().get("CPU")
            ):
                time.sleep(1)
                return killed.append(cluster.remove_node(doomed, allow_graceful=False))

    threading.Thread(target=kill_when_both_are_busy, daemon=True).start()
    try:
        assert outcome(study, "cluster", ray=cluster.address) == in_turn
        assert killed

        twins = {"one": "model = 'good'", "other": "model = 'good'\nmomentum = 0.5"}
        in_rounds = write_study(tmp_path, twins, top="margin = 0\n[budget]\nruns = 8")
        spread = seatrial.run(in_rounds, tmp_path / "spread", ray=cluster.address)
        assert [each.seeds for each in spread.rounds.rounds] == [3, 4]
        assert spread.comparison == seatrial.run(in_rounds, tmp_path / "local", device="cpu").comparison
    finally:
        cluster.shutdown()
