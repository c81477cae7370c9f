"""`deepcf evaluate`."""

from pathlib import Path
from typing import Annotated, Literal, get_args

import typer

from app.cli import import_options
from app.cli.context import load_settings
from app.cli.import_options import Column
from app.cli.output import Json, log, result, table
from deepcf import runtime
from deepcf.config import ModelName
from deepcf.errors import DeepCFError
from training import cli
from training.engine.progress import progress_bar
from training.evaluation.results import BASELINES, VIEW_TITLES, Evaluation
from training.hyperparams.options import Options
lazy from app.ingest.output import open_output, refuse_overwriting
lazy from app.jobs.evaluate import EvalProtocol, load_eval_dataset
lazy from training.engine.context import RunContext, choose_device
lazy from training.evaluation.compare import compare
lazy from training.evaluation.report import render_report

commands = typer.Typer()


@commands.command()
def evaluate(
    context: typer.Context,
    file: Annotated[
        Path | None, typer.Argument(help="Events to use instead of the database.")
    ] = None,
    models: Annotated[
        str | None,
        typer.Option(help="Names with commas between; by default yours and the baselines."),
    ] = None,
    split: Annotated[
        Literal["replay", "time", "last"] | None,
        typer.Option(help="By default replay, if most events have one."),
    ] = None,
    test: Annotated[
        Path | None, typer.Option(help="Test on this file's events, and train on all of FILE.")
    ] = None,
    negatives: Annotated[
        str | None,
        typer.Option(
            help="Also rank among N sampled items, or those in this file.", metavar="N|FILE"
        ),
    ] = None,
    k: Annotated[int, typer.Option(min=1, max=500, help="Length of the lists.")] = 10,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report with plots.")] = None,
    device: cli.DeviceOption = None,
    seed: cli.Seed = 0,
    json: Json = False,
    config: cli.Config = None,
    user_column: Column = None,
    item_column: Column = None,
    time_column: Column = None,
    type_column: Column = None,
    value_column: Column = None,
    order_column: Column = None,
    price_column: Column = None,
    list_id_column: Column = None,
    rating_column: Column = None,
    status_column: Column = None,
    cancelled_column: Column = None,
    keep_status: import_options.KeepStatus = None,
    drop_status: import_options.DropStatus = None,
    guest_id: import_options.GuestId = None,
    header: import_options.Header = None,
    event_type: import_options.Type = None,
    time_format: import_options.TimeFormat = None,
    decimal: import_options.Decimal = None,
    encoding: import_options.Encoding = None,
    ordered: import_options.Ordered = False,
) -> None:
    """Is it better than showing best-sellers? Trains and compares models; changes nothing."""
    runtime.tune_for_training()
    settings = load_settings()
    refuse_overwriting(report, settings, file, test, config, Path(negatives) if negatives else None)
    chosen = _chosen(models, settings.model, Options.read(config, {}))
    protocol = EvalProtocol(split, test, negatives, seed)
    with import_options.reading_bar() as show:
        dataset = load_eval_dataset(
            settings, file, import_options.event_options(context.params), protocol, show
        )
    import_options.describe(dataset.summary)
    with progress_bar() as progress:
        run = RunContext(seed, choose_device(device or settings.device), report=progress)
        evaluation = compare(dataset.split, dataset.n_items, chosen, run, dataset.negatives, k)
    result(evaluation, _tables(evaluation), as_json=json)
    if report:
        with open_output(report) as html:
            html.write(render_report(evaluation))
        log(f"The report is in {report}.")


def _chosen(listed: str | None, default: ModelName, options: Options) -> dict[ModelName, Options]:
    if listed is None:
        return dict.fromkeys([default, *BASELINES], Options()) | {default: options}
    known: dict[str, ModelName] = {name: name for name in get_args(ModelName)}
    names = [name.strip() for name in listed.split(",")]
    if unknown := [name for name in names if name not in known]:
        raise DeepCFError(f"There is no model {unknown[0]!r}; choose from {', '.join(known)}.")
    return {
        known[name]: Options() if name in (*BASELINES, "itempop") and len(names) > 1 else options
        for name in names
    }


def _tables(evaluation: Evaluation) -> str:
    first, parts = next(iter(evaluation.models)), [evaluation.method]
    for view, figures in evaluation.models[first].views.items():
        header = [f"{metric}@{evaluation.k}" for metric in ("NDCG", "HR", "Recall")]
        rows = {name: scores.views[view] for name, scores in evaluation.models.items()}
        parts.append(
            f"{VIEW_TITLES[view]} ({figures.users:,} users)\n"
            + table(
                ["Model", *header, "Coverage", "Long tail", "Variety" * bool(figures.variety)],
                (
                    [
                        name,
                        one.ndcg,
                        one.hit_rate,
                        one.recall,
                        one.coverage,
                        one.long_tail,
                        one.variety or "",
                    ]
                    for name, one in rows.items()
                ),
            )
        )
        if not figures.by_history:
            continue
        parts.append(
            table(
                ["NDCG by history", *(f"{band.history} events" for band in figures.by_history)],
                ([name, *(band.ndcg for band in one.by_history)] for name, one in rows.items()),
            )
        )
    return "\n\n".join([*parts, evaluation.verdict(first)])
