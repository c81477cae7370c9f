"""An evaluation as one HTML file that needs nothing else."""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from importlib import resources

from jinja2 import Environment, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from training.engine.progress import Epoch
from training.evaluation.results import VIEW_TITLES, Evaluation, MeanWithCI

BLUE, GREY, ORANGE = "#2563eb", "#94a3b8", "#ea580c"


def render_report(evaluation: Evaluation) -> str:
    views = {
        view: {name: scores.views[view] for name, scores in evaluation.models.items()}
        for view in next(iter(evaluation.models.values())).views
    }
    bars = {
        view: _image(
            side_by_side(
                {
                    f"NDCG@{evaluation.k}": {name: one.ndcg for name, one in metrics.items()},
                    f"Hit rate@{evaluation.k}": {
                        name: one.hit_rate for name, one in metrics.items()
                    },
                }
            )
        )
        for view, metrics in views.items()
    }
    curves = {
        name: _image(_curves(scores.curve))
        for name, scores in evaluation.models.items()
        if any(epoch.score is not None for epoch in scores.curve)
    }
    source = (
        resources.files("training.evaluation").joinpath("report.html").read_text(encoding="utf-8")
    )
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(source)
    return template.render(
        evaluation=evaluation, views=views, titles=VIEW_TITLES, bars=bars, curves=curves
    )


def side_by_side(panels: Mapping[str, Mapping[str, MeanWithCI]]) -> Figure:
    """A panel of bars for each metric, with the best model in colour."""
    rows = max(map(len, panels.values()))
    figure = Figure(figsize=(4.5 * len(panels), 0.9 + 0.35 * rows), layout="constrained")
    for at, (title, estimates) in enumerate(panels.items(), 1):
        axes = _plain(figure.add_subplot(1, len(panels), at), title)
        values = [one.value for one in estimates.values()]
        errors = [
            [one.value - one.low for one in estimates.values()],
            [one.high - one.value for one in estimates.values()],
        ]
        colours = [BLUE if value == max(values) else GREY for value in values]
        axes.barh(list(estimates), values, xerr=errors, color=colours, capsize=2)
        axes.invert_yaxis()
    return figure


def _curves(curve: Sequence[Epoch]) -> Figure:
    stages = list(dict.fromkeys(epoch.stage for epoch in curve if epoch.score is not None))
    figure = Figure(figsize=(9, 0.4 + 2.2 * len(stages)), layout="constrained")
    for row, stage in enumerate(stages):
        epochs = [epoch for epoch in curve if epoch.stage == stage]
        lines = {
            "training loss": [one.loss for one in epochs],
            "validation score": [math.nan if one.score is None else one.score for one in epochs],
        }
        for column, (title, values) in enumerate(lines.items()):
            axes = _plain(
                figure.add_subplot(len(stages), 2, 2 * row + column + 1), f"{stage}: {title}"
            )
            axes.plot(range(1, len(values) + 1), values, marker=".", color=(ORANGE, BLUE)[column])
            axes.locator_params(axis="x", integer=True)
            axes.set_xlabel("epoch")
    return figure


def _plain(axes: Axes, title: str) -> Axes:
    axes.set_title(title, fontsize=10, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _image(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", transparent=True)
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
