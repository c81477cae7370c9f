"""One suite for every place where checkpoints can be kept."""

import os
import re
import secrets
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import fsspec
import pytest
from fsspec.implementations.arrow import ArrowFSWrapper

from app.errors import UnavailableError
from app.registry.checkpoints import CACHED, Checkpoints, new_version
from app.registry.storage import open_storage
from app.settings import Settings
from benchmarks.soak import mapped_versions
from deepcf.checkpoint import MANIFEST, WEIGHTS
from deepcf.data.provenance import Provenance
from deepcf.errors import CheckpointError, DeepCFError
from tests.support.planted import planted_checkpoint

SHARED = ["folder", "s3"]


@dataclass
class Place:
    url: str | None
    files: fsspec.AbstractFileSystem
    root: str
    homes: Path

    def replica(self, name):
        return Checkpoints(
            Settings(home=self.homes / (name if self.url else "a"), checkpoint_url=self.url)
        )

    def names(self):
        return {Path(path).name for path in self.files.ls(self.root)}

    def write(self, path):
        self.files.pipe_file(f"{self.root}/{path}", b"something else")

    def save(self, database="ours"):
        version, origin = new_version(), Provenance(database=database)
        self.replica("a").save(version, replace(planted_checkpoint("itemknn"), origin=origin))
        return version


@pytest.fixture(params=["home", *SHARED])
def place(request, tmp_path):
    if request.param == "s3":
        url = request.getfixturevalue("s3").url(secrets.token_hex(4))
        return Place(url, open_storage(url).files, open_storage(url).root, tmp_path)
    url = str(tmp_path / "shared") if request.param == "folder" else None
    files = fsspec.filesystem("file", auto_mkdir=True)
    return Place(url, files, url or str(tmp_path / "a" / "checkpoints"), tmp_path)


def test_a_saved_checkpoint_loads_mapped_on_another_replica_until_it_is_removed(place):
    version = place.save()
    loaded = place.replica("b").load(version)
    assert loaded.item_ids == planted_checkpoint("itemknn").item_ids
    assert not Path("/proc").exists() or version in mapped_versions(os.getpid())
    for _ in range(2):
        place.replica("a").remove(version)
    assert place.names() == set()
    with pytest.raises(CheckpointError, match="missing or damaged"):
        place.replica("b").check(version)


def test_a_sweep_takes_only_stale_leftovers_of_this_installation(place, monkeypatch):
    registered, unregistered, foreign = place.save(), place.save(), place.save("other")
    leftovers = {unregistered, half := new_version(), ".partial-dead"}
    for name in (half, ".partial-dead", "notes"):
        place.write(f"{name}/{WEIGHTS}")
    place.replica("a").remove_orphans({registered}, "ours")
    assert place.names() == {registered, foreign, "notes", *leftovers}  # they may be in flight
    monkeypatch.setattr("app.registry.checkpoints.STALE_SECONDS", -1)
    place.replica("a").remove_orphans({registered}, "ours")
    assert place.names() == {registered, foreign, "notes"}


@pytest.mark.parametrize("place", SHARED, indirect=True)
def test_the_cache_is_bounded_heals_and_does_not_hide_damage_in_the_store(place):
    replica, cache = place.replica("b"), place.homes / "b" / "checkpoint-cache"
    saved = [place.save() for _ in range(CACHED + 2)]
    (cache / ".partial-dead").mkdir(parents=True)
    for version in saved:
        replica.load(version)
    assert {path.name for path in cache.iterdir()} == set(saved[-CACHED:])
    (cache / version / WEIGHTS).write_bytes(b"rot")
    replica.load(version)
    place.write(f"{version}/{WEIGHTS}")
    with pytest.raises(CheckpointError, match="damaged"):
        replica.check(version)
    replica.load(version)


@pytest.mark.parametrize("place", ["s3"], indirect=True)
def test_every_file_travels_and_the_manifest_goes_last(place, tmp_path, monkeypatch):
    source, names = tmp_path / "v", ["a.index", MANIFEST, WEIGHTS, "z.index"]
    source.mkdir()
    for name in names:
        (source / name).write_bytes(secrets.token_bytes(100))
    opened, there = ArrowFSWrapper.open, []

    def watched(files, path, mode="rb", **options):
        if mode == "wb":
            there.append(place.files.exists(f"{place.root}/v/{MANIFEST}"))
        return opened(files, path, mode, **options)

    monkeypatch.setattr(ArrowFSWrapper, "open", watched)
    open_storage(place.url).put(source, last=MANIFEST)
    assert there == [False] * len(names)
    open_storage(place.url).get("v", tmp_path / "copy")
    for name in names:
        assert (tmp_path / "copy" / name).read_bytes() == (source / name).read_bytes()


def test_a_store_that_cannot_be_used_is_one_sentence_without_its_secret(s3, tmp_path):
    urls = {
        s3.url("x", bucket="absent"): UnavailableError,
        s3.url("x") + "&colour=red": DeepCFError,
        "nowhere://tester:top%2Fsecret@bucket": DeepCFError,
    }
    for url, kind in urls.items():
        with pytest.raises(kind, match="DEEPCF_CHECKPOINT_URL") as caught:
            Place(url, None, "", tmp_path).save()
        assert "secret" not in str(caught.value)
        assert caught.value.__suppress_context__


def test_a_key_for_one_prefix_is_enough(s3, tmp_path):
    """Every request names the prefix, as a policy that is limited to it demands."""
    start, place = len(s3.log.read_text()), Place(s3.url("team/deepcf"), None, "", tmp_path)
    place.replica("a").check_writable()
    version = place.save()
    place.replica("b").load(version)
    place.replica("b").remove_orphans([version], "ours")
    place.replica("b").remove(version)
    asked = re.findall(r"(?:GET|HEAD|PUT|POST|DELETE) (\S+)", unquote(s3.log.read_text()[start:]))
    assert len(asked) > 10
    assert [path for path in asked if not re.search(r"(^/models/|prefix=)team/deepcf/", path)] == []


def test_a_store_that_takes_no_writes_is_found_before_training(s3, tmp_path):
    with pytest.raises(UnavailableError, match="DEEPCF_CHECKPOINT_URL"):
        Place(s3.url("x", bucket="absent"), None, "", tmp_path).replica("a").check_writable()
