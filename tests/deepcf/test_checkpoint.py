import copy
import json

import pytest
from safetensors.torch import save_file

from deepcf.checkpoint import FORMAT, MANIFEST, WEIGHTS, Checkpoint
from deepcf.errors import CheckpointError
from deepcf.files import atomically
from tests.support.planted import planted_checkpoint


@pytest.fixture
def folder(tmp_path):
    planted_checkpoint("itemknn").save(tmp_path / "saved")
    return tmp_path / "saved"


def test_it_is_safetensors_and_json_alone(folder):
    assert {path.name for path in folder.iterdir()} == {WEIGHTS, MANIFEST}
    assert {"format", "settings", "item_ids", "scores", "checksum"} <= set(
        json.loads((folder / MANIFEST).read_text())
    )


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        (WEIGHTS, lambda data: data[:-1] + bytes([data[-1] ^ 1])),
        (WEIGHTS, lambda data: data[:100]),
        (MANIFEST, lambda data: data.replace(b"g0-1", b"g9-1")),
        (MANIFEST, lambda data: data[:100]),
        (MANIFEST, lambda data: b"[]"),
    ],
)
def test_any_damage_is_refused(folder, name, damage):
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(CheckpointError, match="damaged"):
        Checkpoint.load(folder)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("encoder.items", lambda tensor: tensor[:-1]),
        ("signals.item", lambda tensor: tensor[:, :-1]),
        ("signals.together.weights", lambda tensor: tensor.half()),
        ("signals.nearby.items", lambda tensor: tensor + 1000),
        ("signals.nearby.items", lambda tensor: tensor - 1),
        ("derived.q", lambda tensor: tensor[:-1]),
        ("derived.value", lambda tensor: tensor[:-1]),
        ("derived.index", lambda tensor: tensor[:100]),
    ],
)
def test_a_tensor_that_does_not_fit_is_refused_despite_its_checksum(
    tmp_path, monkeypatch, name, change
):
    def save_changed(tensors, path):
        save_file(tensors | {name: change(tensors[name]).contiguous()}, path)

    monkeypatch.setattr("deepcf.models.live.model.MIN_INDEXED_ITEMS", 1)
    monkeypatch.setattr("deepcf.models.live.model.CANDIDATES_PER_SOURCE", 12)
    monkeypatch.setattr("deepcf.checkpoint.save_file", save_changed)
    planted_checkpoint("deepcf-a-live").save(tmp_path / "saved")
    with pytest.raises(CheckpointError, match="damaged"):
        Checkpoint.load(tmp_path / "saved")


def test_a_model_of_other_features_is_refused(tmp_path, monkeypatch):
    checkpoint = planted_checkpoint("deepcf-a-live")
    checkpoint.save(tmp_path / "saved")
    names = json.loads((tmp_path / "saved" / MANIFEST).read_text())["features"]
    assert len(set(names)) == len(checkpoint.model.head.centre)
    monkeypatch.setattr(type(checkpoint.model), "feature_names", tuple(reversed(names)))
    with pytest.raises(CheckpointError, match="other features"):
        Checkpoint.load(tmp_path / "saved")


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / MANIFEST).write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(CheckpointError, match="upgrade"):
        Checkpoint.load(folder)


def test_weights_that_are_not_finite_are_never_saved(tmp_path):
    checkpoint = copy.deepcopy(planted_checkpoint("itempop"))
    checkpoint.model.counts[0] = float("nan")
    with pytest.raises(CheckpointError, match="not finite"):
        checkpoint.save(tmp_path / "saved")
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")

    def fail():
        with atomically(path) as scratch:
            scratch.write_text("half")
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        fail()
    assert [one.read_text() for one in tmp_path.iterdir()] == ["old"]
