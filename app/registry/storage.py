"""Places that keep folders of files by name: a folder on a disk, or an object store."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

import fsspec
from fsspec.implementations.arrow import ArrowFSWrapper
lazy from pyarrow.fs import FileSystem

from app.errors import UnavailableError
from deepcf.errors import DeepCFError
from deepcf.files import atomically, discard


@dataclass(frozen=True)
class LocalStorage:
    """A rename shows or hides a whole folder at once, so the order of its files is of no matter."""

    root: Path

    def put(self, source: Path, last: str) -> None:
        with atomically(self.root / source.name) as target:
            shutil.copytree(source, target)

    def get(self, name: str, target: Path) -> None:
        target.mkdir()
        for file in (self.root / name).glob("*"):
            shutil.copyfile(file, target / file.name)

    def read(self, path: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self.root / path).read_bytes()
        return None

    def remove(self, name: str, first: str) -> None:
        discard(self.root / name)

    def last_changes(self) -> dict[str, float]:
        """By folder, in Unix seconds."""
        changes = {}
        for folder in self.root.glob("*/"):
            with suppress(FileNotFoundError):  # renamed or removed just now
                changes[folder.name] = max(
                    path.stat().st_mtime for path in (folder, *folder.rglob("*"))
                )
        return changes


@dataclass(frozen=True, repr=False)
class ObjectStorage:
    """It has no rename. A folder counts as there while one file is: put last, and removed first."""

    files: fsspec.AbstractFileSystem
    root: str
    password: str

    def put(self, source: Path, last: str) -> None:
        with self._reached():
            for file in sorted(source.iterdir(), key=lambda file: file.name == last):
                # `put_file` would first ask for the bucket, which a key for one prefix may not.
                target = f"{self.root}/{source.name}/{file.name}"
                with file.open("rb") as reading, self.files.open(target, "wb") as writing:
                    shutil.copyfileobj(reading, writing, 2**23)

    def get(self, name: str, target: Path) -> None:
        target.mkdir()
        with self._reached():
            for path in self._paths(name):
                self.files.get_file(path, str(target / Path(path).name))

    def read(self, path: str) -> bytes | None:
        with self._reached(), suppress(FileNotFoundError):
            return bytes(self.files.cat_file(f"{self.root}/{path}"))
        return None

    def remove(self, name: str, first: str) -> None:
        with self._reached(), suppress(FileNotFoundError):
            for path in sorted(self._paths(name), key=lambda path: Path(path).name != first):
                self.files.rm_file(path)
            self.files.rm(f"{self.root}/{name}", recursive=True)  # a marker may stand for it

    def last_changes(self) -> dict[str, float]:
        with self._reached():
            changes = {}
            for folder in self._list(self.root, "directory"):
                name = Path(folder["name"]).name
                # With no file yet, its first may be on the way.
                if times := [self.files.modified(path).timestamp() for path in self._paths(name)]:
                    changes[name] = max(times)
            return changes

    def _paths(self, name: str) -> list[str]:
        return [entry["name"] for entry in self._list(f"{self.root}/{name}", "file")]

    def _list(self, folder: str, kind: str) -> list[dict[str, str]]:
        self.files.invalidate_cache()
        with suppress(FileNotFoundError):
            return [entry for entry in self.files.ls(folder, detail=True) if entry["type"] == kind]
        return []

    @contextmanager
    def _reached(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = str(error).replace(self.password, "***") if self.password else str(error)
            raise UnavailableError(
                f"A checkpoint could not be moved to or from its store ({cause}); check "
                "DEEPCF_CHECKPOINT_URL, its credentials, and the free space here and there."
            ) from None


def open_storage(url: str) -> LocalStorage | ObjectStorage:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("", "file"):
            return LocalStorage(Path(fsspec.url_to_fs(url)[1]))
        if parts.scheme == "s3":
            # Arrow's client is installed anyway, and s3fs would pin the whole AWS SDK.
            client, root = FileSystem.from_uri(url)
            files = ArrowFSWrapper(client, skip_instance_cache=True)
        else:
            files, root = fsspec.url_to_fs(url)
        return ObjectStorage(files, root.rstrip("/"), unquote(parts.password or ""))
    except ImportError, OSError, ValueError:
        # The library's own message may quote the credentials.
        raise DeepCFError(
            "DEEPCF_CHECKPOINT_URL cannot be opened; give a folder, a bucket as "
            "s3://bucket/prefix?region=REGION, or a store whose fsspec package is installed."
        ) from None
