"""LightFM with item features, on the files of `benchmarks.launch`. Prints each setting's lists."""

import csv
import json
from pathlib import Path

import numpy as np
from lightfm import LightFM
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer


def read(name: str) -> list[dict[str, str]]:
    with Path(name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


old, new, events = read("old.csv"), read("new.csv"), read("events.csv")
items = {row["item_id"]: at for at, row in enumerate(old)}
users = {name: at for at, name in enumerate(dict.fromkeys(row["user_id"] for row in events))}
cells = [users[row["user_id"]] for row in events], [items[row["item_id"]] for row in events]
matrix = sparse.coo_matrix((np.ones(len(events)), cells), (len(users), len(old)))
texts = [f"{row['title']} {row['categories']}" for row in old + new]
text = TfidfVectorizer(ngram_range=(1, 2), min_df=3).fit_transform(texts)
asked, lists = [users[name] for name in json.loads(Path("users.json").read_text())], {}
for name, features in {
    "text": text,
    "text and ids": sparse.hstack([text, sparse.eye(len(texts), len(old))]).tocsr(),
}.items():
    model = LightFM(64, loss="warp", max_sampled=30, random_state=0)
    for epochs in range(10, 61, 10):
        model.fit_partial(matrix, item_features=features[: len(old)], epochs=10)
        biases, vectors = model.get_item_representations(features[len(old) :])
        best = np.argsort(-(model.user_embeddings[asked] @ vectors.T + biases))[:, :10]
        lists[f"{name}, {epochs} epochs"] = [[new[at]["item_id"] for at in row] for row in best]
print(json.dumps(lists))
