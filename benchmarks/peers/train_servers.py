"""Trains the models that the peers' servers load, into the current folder."""

import csv
import gzip
import sqlite3
import sys

import numpy as np
from cornac.data import Dataset
from cornac.models import BPR
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix

FACTORS = 64

with gzip.open(sys.argv[1], "rt") as file:
    pairs = [(int(row["user_id"]), int(row["item_id"])) for row in csv.DictReader(file)]

with sqlite3.connect("events.sqlite") as database:
    database.execute("CREATE TABLE events (user INTEGER, item INTEGER)")
    database.executemany("INSERT INTO events VALUES (?, ?)", pairs)
    database.execute("CREATE INDEX by_user ON events (user, item)")
als = AlternatingLeastSquares(FACTORS, iterations=5)
als.fit(csr_matrix((np.ones(len(pairs), np.float32), tuple(zip(*pairs, strict=True)))))
als.save("als.npz")

events = Dataset.from_uir([(str(user), str(item), 1.0) for user, item in pairs])
BPR(k=FACTORS, max_iter=5).fit(events).save("cornac", save_trainset=True)
