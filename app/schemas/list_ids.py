"""A list's id holds the list itself, signed.

So a click needs no look-up, and counts even if it arrives before its list is recorded, or if the
server that gave the list was killed first.
"""

import base64
import hashlib
import hmac
import random
import struct
from functools import cache
from typing import NamedTuple, Self

from app import limits

NONCE_BITS = 30  # of a list's number, below its second
# The number, and the start of the user's hash.
HEAD = struct.Struct("<qI")
# The positions before it, its experiment, arm, bytes for an item, and lengths of its two names.
CONTENT = struct.Struct("<HIBBBB")
SIGNATURE_BYTES, ID_BYTES = 8, limits.ID_LENGTH * 3 // 4
NO_TEAM, TEAM_BITS = 2, 2


class ShownList(NamedTuple):
    placement: str
    model: str  # empty for none
    keys: list[int]
    offset: int = 0  # how many items the pages before it had
    experiment: int = 0
    arm: int = 0
    teams: list[int] | None = None  # if it is interleaved: the arm that chose each item

    def packed(self) -> bytes:
        codes, interleaved = self.keys, self.teams is not None
        if self.teams is not None:
            codes = [key << TEAM_BITS | team for key, team in zip(codes, self.teams, strict=True)]
        width = (max(codes, default=0).bit_length() + 7) // 8 or 1
        name, model = self.placement.encode(), bytes.fromhex(self.model.replace("-", ""))
        arm = 255 if interleaved else self.arm
        head = CONTENT.pack(self.offset, self.experiment, arm, width, len(name), len(model))
        return b"".join([head, name, model, *[code.to_bytes(width) for code in codes]])

    @classmethod
    def unpacked(cls, content: bytes) -> Self:
        """Of a list that was cut short, it gives the items that are whole."""
        offset, experiment, arm, width, name_length, model_length = CONTENT.unpack_from(content)
        middle = CONTENT.size + name_length
        name, model = content[CONTENT.size : middle], content[middle : middle + model_length].hex()
        starts = range(middle + model_length, len(content) - width + 1, width)
        keys, teams = [int.from_bytes(content[at : at + width]) for at in starts], None
        if arm == 255:
            keys, teams = [one >> TEAM_BITS for one in keys], [one % 2**TEAM_BITS for one in keys]
        model = model and f"{model[:8]}-{model[8:14]}-{model[14:]}"
        return cls(name.decode(), model, keys, offset, experiment, arm % 255, teams)


class Served(NamedTuple):
    """A list to be recorded."""

    shown: ShownList
    content: bytes
    number: int
    user_id: str | None
    time: int


class ListId(NamedTuple):
    number: int
    user_tag: int  # 0 if it was for nobody in particular
    shown: ShownList
    may_be_cut: bool


class Signer:
    def __init__(self, secret: str) -> None:
        key = hashlib.blake2b(secret.encode(), digest_size=32).digest()
        self._lists = hashlib.blake2b(key=key, person=b"lists", digest_size=SIGNATURE_BYTES)
        self._users = hashlib.blake2b(key=key, person=b"users", digest_size=8)

    def user_hash(self, user_id: str) -> int:
        """It stands for the user in recorded lists."""
        hashed = self._users.copy()
        hashed.update(user_id.encode())
        return int.from_bytes(hashed.digest(), signed=True)

    def user_tag(self, user_id: str | None) -> int:
        return 0 if user_id is None else self.user_hash(user_id) % (2**32 - 1) + 1

    def issue(self, shown: ShownList, user_id: str | None, time: int) -> tuple[str, Served]:
        content, number = shown.packed(), first_number(time) | random.getrandbits(NONCE_BITS)
        body = (HEAD.pack(number, self.user_tag(user_id)) + content)[: ID_BYTES - SIGNATURE_BYTES]
        text = base64.urlsafe_b64encode(self._signature(body) + body).decode().rstrip("=")
        return text, Served(shown, content, number, user_id, time)

    def read(self, list_id: str) -> ListId | None:
        """None unless this installation gave it out."""
        try:
            signed = base64.urlsafe_b64decode(list_id + "==")
        except ValueError:
            return None
        signature, body = signed[:SIGNATURE_BYTES], signed[SIGNATURE_BYTES:]
        exact = base64.urlsafe_b64encode(signed).decode().rstrip("=") == list_id
        if not (exact and hmac.compare_digest(signature, self._signature(body))):
            return None
        number, user_tag = HEAD.unpack_from(body)
        return ListId(
            number, user_tag, ShownList.unpacked(body[HEAD.size :]), len(signed) == ID_BYTES
        )

    def _signature(self, body: bytes) -> bytes:
        signed = self._lists.copy()
        signed.update(body)
        return signed.digest()


signer_for = cache(Signer)


def first_number(time: int) -> int:
    """The lowest number of a list from that second."""
    return time // 10**6 << NONCE_BITS


def time_of(number: int) -> int:
    return (number >> NONCE_BITS) * 10**6
