"""RecBole's NeuMF: training samples a second, and seconds to evaluate the whole catalogue.

Runs in the peer's own environment and imports nothing from DeepCF. It prints one line of JSON.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.model.general_recommender import NeuMF
from recbole.trainer import Trainer

NEGATIVES = 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=Path, help="CSV of user_id and item_id, in order")
    parser.add_argument("--batch", type=int, required=True, help="samples, negatives included")
    parser.add_argument("--threads", type=int, required=True)
    options = parser.parse_args()
    sys.argv = sys.argv[:1]  # RecBole reads the command line too
    torch.set_num_threads(options.threads)
    events = pd.read_csv(options.events, usecols=["user_id", "item_id"]).reset_index()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # where it writes its logs
        Path("events").mkdir()
        header = ["timestamp:float", "user_id:token", "item_id:token"]
        events.to_csv("events/events.inter", sep="\t", header=header, index=False)
        settings = {
            "data_path": folder,
            "load_col": {"inter": ["user_id", "item_id", "timestamp"]},
            "eval_args": {"split": {"LS": "valid_and_test"}, "order": "TO", "mode": "full"},
            "mf_embedding_size": 8,
            "mlp_embedding_size": 32,
            "mlp_hidden_size": [64, 32, 16],
            "dropout_prob": 0.0,
            "train_neg_sample_args": {"distribution": "uniform", "sample_num": NEGATIVES},
            "train_batch_size": options.batch,
            "metrics": ["NDCG", "Hit"],
            "valid_metric": "NDCG@10",
            "use_gpu": False,
        }
        config = Config(model="NeuMF", dataset="events", config_dict=settings)
        train, _, test = data_preparation(config, create_dataset(config))
        trainer = Trainer(config, NeuMF(config, train.dataset))
        started = time.perf_counter()
        trainer._train_epoch(train, 0)
        trained = time.perf_counter()
        trainer.evaluate(test, load_best_model=False)
        evaluation = time.perf_counter() - trained
    rate = len(train.dataset) * (1 + NEGATIVES) / (trained - started)
    print(json.dumps({"samples_per_second": rate, "evaluation_seconds": evaluation}))


if __name__ == "__main__":
    main()
