"""The alerting rules, run by Prometheus's own `promtool` on what a real server exposes."""

import shutil
import subprocess

import pytest
import yaml

from tests.support.lists import ok, top
from tests.support.processes import ROOT
from tests.support.servers import missing

RULES = ROOT / "deploy/alerts.yml"
ALERTS = [rule["alert"] for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]]
# Prometheus's notation for two hours of samples: the first, any step, and how many follow.
FAULTS = {
    "DeepCFModelStale": ("deepcf_model_age_seconds", "300000+60x120"),
    "DeepCFModelNotServed": ("deepcf_active_model_served", "0x120"),
    "DeepCFWorkerSilent": ("deepcf_workers", "0x120"),
    "DeepCFFallbackShareHigh": ('deepcf_lists_total{source="trending"}', "0+100x120"),
    "DeepCFUnknownEventTypes": ("deepcf_types_without_role", "1x120"),
    "DeepCFDiskNearlyFull": ("deepcf_disk_free_bytes", "1000x120"),
    "DeepCFDatabaseDown": ("deepcf_database_up", "0x120"),
}
HEALTHY = {
    "deepcf_workers": "1x120",
    "deepcf_disk_free_bytes": "1e15x120",
    'deepcf_lists_total{source="model"}': "0+10x120",
    'deepcf_lists_total{source="trending"}': "0+10x120",
}


def samples(client):
    lines = (line for line in client.get("/metrics").text.splitlines() if line.startswith("deepcf"))
    return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines)}


def case(exposed, changed, firing):
    series = [
        {"series": name, "values": next(own, f"{value:f}x120")}
        for name, value in exposed.items()
        if (own := (values for start, values in changed.items() if name.startswith(start)))
    ]
    check = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "2h",
        "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing],
    }
    return {"interval": "1m", "input_series": series, "promql_expr_test": [check]}


@pytest.mark.parametrize("database_url", [None])
def test_each_alert_fires_for_its_own_fault_alone(shop, tmp_path):
    top(shop, "u1")
    exposed = samples(shop)
    cases = [case(exposed, HEALTHY | dict([FAULTS[name]]), [name]) for name in ALERTS]
    tests = {"rule_files": [str(RULES)], "tests": [case(exposed, HEALTHY, []), *cases]}
    (tmp_path / "tests.yml").write_text(yaml.safe_dump(tests))
    promtool = shutil.which("promtool") or missing("Prometheus's promtool")
    subprocess.run([promtool, "test", "rules", "tests.yml"], check=True)


def test_types_with_no_role_are_counted(api):
    events = [{"user_id": "u", "item_id": "i", "type": one} for one in ("view", "frobnicate")]
    ok(api.post("/interactions", json=events))
    assert samples(api)["deepcf_types_without_role"] == 1
    ok(api.put("/types/frobnicate", json={"role": "browsed"}))
    assert samples(api)["deepcf_types_without_role"] == 0
