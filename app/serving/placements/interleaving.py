"""Team-draft interleaving (Radlinski et al., 2008): two rankings take turns to fill one list."""

from collections.abc import Callable, Hashable, Sequence

from app.schemas.list_ids import NO_TEAM


def team_draft(
    rankings: Sequence[Sequence[int]],
    size: int,
    coin: Callable[[int], bool],
    identity: Callable[[int], Hashable] = int,
) -> list[tuple[int, int, int]]:
    """Each pick as its ranking, its place in that, and its team.

    In each round, `coin` says whether the second goes first. An item that both would pick next, or
    that only one has left, says nothing about which is better, and has no team.
    """
    picks, taken, places = list[tuple[int, int, int]](), set[Hashable](), [0, 0]

    def advance(side: int) -> int | None:
        """That ranking's best item that is still free."""
        own = rankings[side]
        while places[side] < len(own) and identity(own[places[side]]) in taken:
            places[side] += 1
        return own[places[side]] if places[side] < len(own) else None

    while len(picks) < size and (wanted := [advance(0), advance(1)]) != [None, None]:
        contested = (
            None not in wanted and len({identity(key) for key in wanted if key is not None}) == 2
        )
        for side in (1, 0) if coin(len(picks)) else (0, 1):
            if (key := wanted[side]) is not None and identity(key) not in taken:
                taken.add(identity(key))
                picks.append((side, places[side], side if contested else NO_TEAM))
    return picks[:size]
