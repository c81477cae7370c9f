"""RSS and Atom feeds. Entities are never expanded, and nothing is fetched."""

import gzip
import io
from functools import partial
from typing import Any

from lxml import etree

from app.ingest.sources.records import Records, table_of
from app.ingest.sources.table import BATCH_CHARACTERS, Table, too_long
from deepcf.errors import DeepCFError

FEEDS, ENTRIES = ("rss", "feed", "RDF"), ("{*}item", "{*}entry")
GOOGLE = "base.google.com"
MAX_ENTRY_LENGTH = 2**22


def read_feed(file: io.BufferedReader | gzip.GzipFile, encoding: str | None) -> Table:
    return table_of(partial(_entries, file, encoding))


def _entries(file: io.BufferedReader | gzip.GzipFile, encoding: str | None) -> Records:
    file.seek(0)
    parser = etree.XMLPullParser(
        tag=ENTRIES,
        resolve_entities=False,
        no_network=True,
        remove_comments=True,
        encoding=encoding,
    )
    unparsed, checked = 0, False
    # Feeds that a template wrote often start with a blank line, which XML forbids.
    block = file.read(BATCH_CHARACTERS).lstrip()
    try:
        while block:
            parser.feed(block)
            entries: list[Any] = [entry for _, entry in parser.read_events()]
            if entries and not checked:
                checked = _check_feed(entries[0].getroottree())
            if (unparsed := 0 if entries else unparsed + len(block)) > MAX_ENTRY_LENGTH:
                raise too_long("the text between two entries of RSS or Atom", MAX_ENTRY_LENGTH)
            entries = [one for one in entries if next(one.iterancestors(*ENTRIES), None) is None]
            yield [(entry.sourceline, _value(entry)) for entry in entries]
            for entry in entries:
                entry.clear()
                while entry.getprevious() is not None:
                    del entry.getparent()[0]
            block = file.read(BATCH_CHARACTERS)
        _check_feed(parser.close().getroottree())
    except etree.XMLSyntaxError as error:
        raise DeepCFError(f"it is not valid XML ({error.msg}); export it again.") from error


def _check_feed(tree: Any) -> bool:
    if (name := tree.getroot().tag.rpartition("}")[2]) not in FEEDS:
        raise DeepCFError(
            f"it is XML that starts with <{name}>, and only RSS and Atom feeds are read; export it "
            "as a Google Merchant feed, CSV or JSON."
        )
    if (declared := tree.docinfo.internalDTD) is not None and declared.entities():
        raise DeepCFError("it declares XML entities, which are not expanded; export it without.")
    return True


def _value(element: Any) -> Any:
    """Text, or a record of its children without their namespaces. Google's win over the feed's."""
    if not len(element):
        return (element.text or element.get("href") or element.get("term") or "").strip()
    if (element.text or "").strip() or element.get("type") == "xhtml":  # text with markup in it
        return "".join(element.itertext()).strip()
    plain, googles = dict[str, list[Any]](), dict[str, list[Any]]()
    for child in element.iterchildren(etree.Element):
        space, _, name = child.tag.rpartition("}")
        (googles if GOOGLE in space else plain).setdefault(name, []).append(_value(child))
    return {name: one[0] if len(one) == 1 else one for name, one in (plain | googles).items()}
