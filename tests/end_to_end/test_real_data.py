import json
import re
import shlex

import pytest

from tests.support.lists import ids, ok, post, scores, top
from tests.support.processes import ROOT, wait_for


def commands_in(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.S)
    return [shlex.split(command) for block in blocks for command in re.split(r"\n(?=\w)", block)]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_walkthrough(shell, datasets):
    (shell.folder / "online_retail.csv.gz").symlink_to(
        datasets / "online-retail/online_retail.csv.gz"
    )
    outputs = []
    with shell.serve() as (client, _):
        for program, *arguments in commands_in("docs/walkthrough.md"):
            if program == "curl":
                wait_for(lambda: top(client, "nobody")["model_version"])
            here = [
                part.replace("localhost:8000", f"127.0.0.1:{client.base_url.port}")
                for part in arguments
            ]
            output = shell.run(*here, program=program).stdout
            outputs.append(json.loads(output) if output.startswith("{") else output)
    (
        imported,
        _,
        trained,
        for_you,
        similar,
        together,
        again,
        cart,
        _,
        launched,
        audience,
        _,
        restocked,
        _,
        guest,
        _,
        member,
        erased,
        reimported,
        left,
    ) = outputs

    assert re.search("Read 541,909 rows: .*, 0 rejected", imported)
    assert "better than showing best-sellers" in trained
    for row in (for_you, similar, together, cart, again, restocked, guest):
        assert (row["source"], len(row["items"])) == ("model", 4)
        assert all(entry["title"] for entry in row["items"])
    assert all(entry["reason"]["kind"] for entry in for_you["items"])
    assert any("CAKESTAND" in entry["title"] for entry in similar["items"])
    for row in (together, cart):
        assert sum("REGENCY" in entry["title"] for entry in row["items"]) >= 3
    assert ("new" in ids(launched), len(audience["users"])) == (True, 4)
    assert {"22632", "22633"} & set(ids(again))
    assert not {"22632", "22633"} & set(ids(restocked))
    assert sum("BAG" in entry["title"] for entry in guest["items"]) >= 3
    assert member == guest
    assert erased["interactions"] == 308
    assert (reimported["stored"], left) == (0, {"interactions": []})


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_movielens_imports_trains_and_personalises_a_new_user(shell, datasets):
    assert shell.json("import", datasets / "ml-latest-small/ratings.csv")["stored"] == 100_836
    shell.run("import-items", datasets / "ml-latest-small/movies.csv")
    scored = shell.json("train", "--epochs", 4)["scores"]["models"]
    ndcg = {name: one["views"]["new"]["ndcg"]["value"] for name, one in scored.items()}
    assert ndcg.pop("deepcf-a-live") > max(2 * ndcg["trending"], 0.9 * max(ndcg.values()))
    with shell.serve() as (client, _):
        trending = ids(ok(client.get("/trending")))
        post(client, "new", "364", "588", "595")  # three Disney cartoons of the 1990s
        personal = top(client, "new")
        assert ids(ok(client.get("/trending")))[:5] == trending[:5]
        assert len(set(ids(personal)) & set(trending)) < 5
        reranked = ok(client.post("/users/new/rerank", json={"items": ids(personal)}))
        assert scores(reranked) == pytest.approx(scores(personal), abs=1e-5)
