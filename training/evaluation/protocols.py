"""The evaluator that suits a split."""

import numpy as np

from deepcf.arrays import Ints
from training.data.splits import Split
from training.evaluation.evaluator import Evaluator, K
from training.evaluation.holdout import HoldoutEvaluator, SampledNegatives
from training.evaluation.replay import QUESTIONS, ReplayEvaluator

# A training evaluates at most this many lists times items, and replays at most this many steps.
MAX_EVAL_CELLS, QUESTIONS_IN_TRAINING = 200_000_000, 1_000


def questions_for(n_items: int) -> int:
    return int(np.clip(MAX_EVAL_CELLS // n_items, 100, QUESTIONS_IN_TRAINING))


def evaluator_for(
    split: Split,
    n_items: int,
    users: Ints | None = None,
    k: int = K,
    negatives: SampledNegatives | None = None,
    questions: int = QUESTIONS,
) -> Evaluator:
    """`negatives` do not apply to a replay, and the number of `questions` only to a replay."""
    if split.is_replay:
        return ReplayEvaluator(split, n_items, users, k, questions)
    return HoldoutEvaluator(split, n_items, users, k, negatives)
