"""Short ways to call the API and read its lists."""


def ok(response):
    assert response.is_success, response.text
    return response.json() if response.content else None


def ids(answer):
    return [entry["item_id"] for entry in answer["items"]]


def scores(answer):
    return {entry["item_id"]: entry["score"] for entry in answer["items"]}


def top(client, user, **filters):
    return ok(client.get(f"/users/{user}/recommendations", params=filters))


def about(client, item, kind, **filters):
    return ok(client.get(f"/items/{item}/{kind}", params=filters))


def ask(client, **body):
    return ok(client.post("/recommendations", json=body))


def why_not(client, item, **body):
    return ok(client.post("/recommendations/why-not", json={"item_id": item, **body}))


def put(client, *items):
    return ok(client.patch("/items", json=items))


def post(client, user, *items, **fields):
    return ok(
        client.post(
            "/interactions", json=[{"user_id": user, "item_id": item} | fields for item in items]
        )
    )


def history(client, user):
    return ok(client.get(f"/users/{user}/interactions", params={"limit": 1000}))["interactions"]


def refused(response, status, naming):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    assert naming in response.json()["detail"]
