"""implicit's ALS behind FastAPI, with each user's live history from SQLite."""

import sqlite3

import numpy as np
from fastapi import FastAPI
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix

app = FastAPI()
model = AlternatingLeastSquares.load("als.npz")
model.num_threads = 1
database = sqlite3.connect("events.sqlite", check_same_thread=False)


# Async, although it blocks: that is quicker here than FastAPI's thread pool.
@app.get("/users/{user_id}/recommendations")
async def recommend(user_id: int, k: int = 10) -> dict[str, list[dict[str, str | float]]]:
    had = [
        item for (item,) in database.execute("SELECT item FROM events WHERE user = ?", [user_id])
    ]
    row = csr_matrix(
        (np.ones(len(had), np.float32), had, [0, len(had)]), (1, len(model.item_factors))
    )
    items, scores = model.recommend(0, row, k, recalculate_user=True)
    pairs = zip(items.tolist(), scores.tolist(), strict=True)
    return {"items": [{"item_id": str(item), "score": score} for item, score in pairs]}
