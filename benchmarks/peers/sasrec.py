"""RecTools' SASRec on the last-event protocol: NDCG@10 against training time.

Runs in the peers' own environment and imports nothing from DeepCF. It prints one JSON line for
each measurement. The time spent measuring is not counted.
"""

import argparse
import json
import time

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import Trainer, seed_everything
from rectools.dataset import Dataset
from rectools.models import SASRecModel

NEGATIVES = {"softmax": 1, "sampled_softmax": 64, "gBCE": 64, "BCE": 1}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", help="CSV of user_id and item_id, each user's rows in order")
    parser.add_argument("--loss", choices=NEGATIVES, required=True)
    parser.add_argument("--length", type=int, required=True, help="longest history read")
    parser.add_argument("--batch", type=int, required=True)
    parser.add_argument("--dropout", type=float, required=True)
    parser.add_argument("--minutes", type=float, required=True)
    parser.add_argument("--every", type=int, default=2, help="epochs between measurements")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    seed_everything(0, verbose=False)

    events = pd.read_csv(options.events, usecols=["user_id", "item_id"])
    events["datetime"] = pd.to_datetime(np.arange(len(events)), unit="s")
    events["weight"] = 1.0
    test = events.groupby("user_id").tail(1)
    dataset = Dataset.construct(events.drop(test.index))

    # The sizes of the published SASRec+ runs. The batch is smaller and the learning rate higher
    # than the library's defaults, which gets it there in fewer epochs.
    model = SASRecModel(
        n_factors=64,
        n_blocks=2,
        n_heads=1,
        dropout_rate=options.dropout,
        batch_size=options.batch,
        lr=0.003,
        session_max_len=options.length,
        loss=options.loss,
        n_negatives=NEGATIVES[options.loss],
        get_trainer_func=lambda: Trainer(
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        ),
    )
    seconds, epochs = 0.0, 0
    while seconds < options.minutes * 60:
        started = time.perf_counter()
        model.fit_partial(dataset, min_epochs=options.every, max_epochs=options.every)
        seconds += time.perf_counter() - started
        epochs += options.every
        lists = model.recommend(test["user_id"].to_numpy(), dataset, k=10, filter_viewed=True)
        ranks = lists.merge(test, on=["user_id", "item_id"])["rank"]
        ndcg = float((1 / np.log2(ranks + 1)).sum() / len(test))
        point = {"loss": options.loss, "epochs": epochs, "seconds": seconds, "ndcg": ndcg}
        print(json.dumps(point), flush=True)


if __name__ == "__main__":
    main()
