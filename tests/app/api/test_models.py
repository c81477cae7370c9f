import json

from app.store import jobs
from deepcf.checkpoint import FORMAT, MANIFEST, WEIGHTS
from tests.support.lists import ok, refused, top
from tests.support.processes import wait_for


def test_versions_are_listed_activated_and_rolled_back(api, activate):
    assert ok(api.get("/models")) == {"models": []}
    refused(api.post("/models/rollback"), 409, "was active before this one")
    first, second = activate("itemknn"), activate("itempop")
    listed = ok(api.get("/models"))["models"]
    assert [(one["version"], one["model"], one["active"]) for one in listed] == [
        (second, "itempop", True),
        (first, "itemknn", False),
    ]
    assert listed[1]["verdict"].startswith("itemknn is better than showing best-sellers")
    assert listed[1]["scores"]["models"]["itemknn"]["views"]["new"]["ndcg"]["value"] > 0
    for path, version in (("rollback", first), (f"{second}/activate", second)):
        assert ok(api.post(f"/models/{path}")) == {"version": version, "activated": True}
        wait_for(lambda version=version: top(api, "u1")["model_version"] == version)
    refused(api.post("/models/other/activate"), 404, "no model version")


def test_a_damaged_or_newer_checkpoint_is_refused_and_the_old_one_serves(api, activate, settings):
    damaged, newer, good = (activate("itemknn") for _ in range(3))
    wait_for(lambda: top(api, "u1")["model_version"] == good)
    (settings.checkpoints / damaged / WEIGHTS).write_bytes(b"not weights")
    manifest = settings.checkpoints / newer / MANIFEST
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": FORMAT + 1}))
    refused(api.post(f"/models/{damaged}/activate"), 409, "missing or damaged")
    refused(api.post("/models/rollback"), 409, "upgrade DeepCF")
    assert [one["version"] for one in ok(api.get("/models"))["models"] if one["active"]] == [good]
    assert ok(api.get("/health/ready"))["model_version"] == good


def test_jobs_are_queued_once_listed_and_cancelled(api, database):
    response = api.post("/jobs")
    plain, named = response.json(), ok(api.post("/jobs", json={"model": "eals", "force": True}))
    assert (response.status_code, plain["status"], named["model"]) == (202, "queued", "eals")
    assert ok(api.post("/jobs", json={})) == ok(api.get(f"/jobs/{plain['id']}")) == plain
    assert ok(api.get("/jobs")) == {"jobs": [named, plain]}
    cancelled = ok(api.post(f"/jobs/{plain['id']}/cancel"))
    assert cancelled["status"] == "cancelled"
    assert ok(api.post(f"/jobs/{plain['id']}/cancel")) == cancelled
    with database.write() as transaction:
        lease = jobs.claim(transaction, jobs.next_job(transaction), "itemknn")
        jobs.finish(transaction, lease, "failed", "No memory.")
        counts = jobs.job_counts(transaction)
    assert {status for status, count in counts.items() if count} == {"cancelled", "failed"}
    refused(api.post(f"/jobs/{named['id']}/cancel"), 409, "has ended")
    refused(api.get("/jobs/other"), 404, "no job")
    refused(api.post("/jobs", json={"model": "other"}), 422, "model")
