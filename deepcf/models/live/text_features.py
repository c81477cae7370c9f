"""The features that follow from the catalogue's text, and from an item's being new to it."""

from typing import NamedTuple, Self

import numpy as np

from deepcf.activity.view import LiveView
from deepcf.arrays import Bools, Floats, Ints
from deepcf.content.index import TextIndex, search
from deepcf.content.profile import BEST, LASTING, RECENT, Profiles, summarized_cosines
from deepcf.data.histories import Histories
from deepcf.jit import kernel, log1p
from deepcf.models.live.feature_names import FIRST_COLD, FIRST_TEXT, Cold, Text, User

TEXT_RECENT, TEXT_LASTING, TEXT_BEST, TEXT_LABELS = (FIRST_TEXT + one for one in Text)
COLD_FLAG, COLD_GMF, COLD_TEXT, LAUNCHED, CROWDING, SOURCE_TEXT, SOURCE_LABELS = (
    FIRST_COLD + one for one in Cold
)
UNTRAINED_SHARE = int(User.UNTRAINED_SHARE)
# A mean cosine becomes log(1 + x) in these units, and the others are only scaled.
MEAN_SCALE, BEST_SCALE = np.float32(20), np.float32(4)
# Beyond this share of the trained items, and this many, launched items share their likelihood.
LAUNCH_SHARE, FEW_LAUNCHES = 0.04, 100
POSTINGS_READ = 500


class TextQuery(NamedTuple):
    texts: TextIndex
    labels: TextIndex
    profiles: Profiles
    keys: Ints  # by index
    indices: Ints  # by key
    launched: Bools  # by key
    people: Ints  # by key
    crowding: float

    @classmethod
    def of(cls, live: LiveView, histories: Histories) -> Self:
        content, keys = live.content, live.keys
        room = max(LAUNCH_SHARE * live.n_trained, FEW_LAUNCHES)
        launches = min(content.launches, len(live) - live.n_trained)  # only untrained ones compete
        return cls(
            content.text,
            content.labels,
            Profiles.of(content.text, histories, keys),
            keys,
            live.all_indices,
            content.launched,
            live.activity.tables.people,
            float(np.log(max(launches / room, 1))),
        )


@kernel
def add_text_features(
    text: TextQuery, user: Floats, candidates: Ints, untrained: Bools, features: Floats
) -> None:
    """To `features` [rows, candidates, features], which has GMF. `candidates` are keys."""
    spans = text.texts.spans
    for row in range(len(candidates)):
        keys = candidates[row]
        summary = summarized_cosines(text.texts, text.profiles, row, keys)
        labels = summarized_cosines(text.labels, text.profiles, row, keys)
        for at, key in enumerate(keys):
            features[row, at, TEXT_LABELS] = alike = labels[at, RECENT] * BEST_SCALE
            features[row, at, SOURCE_LABELS] = alike * user[row, UNTRAINED_SHARE]
            features[row, at, TEXT_RECENT] = recent = log1p(summary[at, RECENT] * MEAN_SCALE)
            features[row, at, TEXT_LASTING] = log1p(summary[at, LASTING] * MEAN_SCALE)
            features[row, at, TEXT_BEST] = summary[at, BEST] * BEST_SCALE
            features[row, at, SOURCE_TEXT] = recent * user[row, UNTRAINED_SHARE]
            if untrained[row, at] and spans[key, 1] > spans[key, 0]:
                features[row, at, COLD_FLAG] = 1
                features[row, at, COLD_GMF] = features[row, at, 0]
                features[row, at, COLD_TEXT] = recent
                features[row, at, LAUNCHED] = launched = text.launched[key] / (1 + text.people[key])
                features[row, at, CROWDING] = launched * text.crowding


@kernel
def add_text_scores(
    text: TextQuery,
    user: Floats,
    gmf: Floats,  # [rows, untrained items]
    best: Floats,  # [rows, 1], of the trained items' GMF
    weights: Floats,
    scores: Floats,
) -> None:
    """To every item's linear score [rows, items]. The cosines are those that a search estimates."""
    spans, (offsets, sources, shares) = text.texts.spans, text.profiles
    trained = scores.shape[1] - gmf.shape[1]
    for row in range(len(scores)):
        weight = weights[row]
        launch = weight[LAUNCHED] + weight[CROWDING] * text.crowding
        for at in range(gmf.shape[1]):
            key = text.keys[trained + at]
            if spans[key, 1] > spans[key, 0]:
                scores[row, trained + at] += (
                    weight[0] * gmf[row, at]
                    + weight[COLD_FLAG]
                    + weight[COLD_GMF] * (gmf[row, at] - best[row, 0])
                    + launch * text.launched[key] / (1 + text.people[key])
                )
        span = slice(offsets[row], offsets[row + 1])
        found, means = search(text.texts, sources[span], shares[RECENT, span], POSTINGS_READ)
        of_mean = weight[TEXT_RECENT] + weight[TEXT_LASTING]
        of_mean += weight[SOURCE_TEXT] * user[row, UNTRAINED_SHARE]
        for at in range(len(found)):
            item = text.indices[found[at]]
            scores[row, item] += weight[TEXT_BEST] * BEST_SCALE * means[at] + log1p(
                means[at] * MEAN_SCALE
            ) * (of_mean + weight[COLD_TEXT] * (item >= trained))
