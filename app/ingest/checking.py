"""Reads every source of an import once, before anything is stored."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath
from typing import Protocol

from app.ingest.parsing.options import ReadOptions
from app.ingest.sources.inputs import Input, sources_of
from app.ingest.sources.table import HeaderScore, Table
from app.ingest.summary import FileSummary, ImportContext, with_file_context
from deepcf.errors import DeepCFError


class Checkable(Protocol):
    rows: int  # known once it is checked

    def check(self) -> Iterator[None]: ...

    def summary(self) -> FileSummary: ...


def checked_files[File: Checkable](
    inputs: Sequence[Input],
    options: ReadOptions,
    score: HeaderScore,
    start: Callable[[str, Table], File],
    target: ImportContext,
) -> Iterator[File]:
    for source in sources_of(inputs, options):
        with with_file_context(source.name), source.open(score) as table:
            if not table.header:
                if source.may_be_empty:
                    continue
                raise DeepCFError("it is empty; export it again.")
            file = start(source.name, table)
            for _ in file.check():
                target.progress(f"checking {PurePath(source.name).name}", source.share_read)
            if not (file.rows or source.may_be_empty):
                raise DeepCFError("there are no rows; check the file and its columns.")
        target.report.summary.files.append(file.summary())
        yield file
