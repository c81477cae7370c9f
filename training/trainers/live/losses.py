import torch
from torch import Tensor
from torch.nn import functional

# A negative's odds against the target are kept within e^±30, which 32 bits can sum.
MAX_LOG_ODDS = 30.0


def sampled_softmax(
    p: Tensor, targets: Tensor, negatives: Tensor, log_chance: Tensor, counted: Tensor
) -> Tensor:
    """The loss of each row's target against the shared negatives that are `counted` for it.

    `p` and `targets` are [n, width], `negatives` is [m, width] and `counted` is [n, m]. The last
    element of `p` is 1. `log_chance` [m] corrects for how the negatives were drawn.

    Most of an epoch's time would go into passes over the [n, m] matrix. So the target's score is
    folded into the product, one more product gives both the sum and the gradient for `p`, and
    autograd is handed only a surrogate with the same gradient.
    """
    left = torch.cat([p, -(p * targets).sum(1, keepdim=True)], 1)
    corrected = negatives - functional.pad(log_chance[:, None], (negatives.shape[1] - 1, 0))
    right = functional.pad(corrected, (0, 1), value=1.0)
    with torch.no_grad():
        odds = (left @ right.T).clamp_(-MAX_LOG_ODDS, MAX_LOG_ODDS).exp_()
        odds *= counted.view(torch.uint8).to(odds.dtype)
    pull = (odds @ right).float()
    total = pull[:, -1].detach()
    stand_in = (pull * left).sum(1) / (1 + total)
    return total.log1p() + stand_in - stand_in.detach()
