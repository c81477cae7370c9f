"""As fast as FastAPI goes: an async route that gives ten fixed items."""

from fastapi import FastAPI

app = FastAPI()
ITEMS = [{"item_id": str(number), "score": 1 / (number + 1)} for number in range(10)]


@app.get("/users/{user_id}/recommendations")
async def recommend(user_id: str) -> dict[str, list[dict[str, str | float]]]:
    return {"items": ITEMS}
