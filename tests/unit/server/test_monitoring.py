"""The metrics, and the alerts, dashboard and page that name them."""

import json
import re
import shutil
import time
from datetime import timedelta

import pytest
import yaml

from tests.support.builders import GPU, STAMP, job, node, pod, policy, queue, state_of
from tests.support.chart import CHART, ROOT, run
from tests.support.installation import samples
from webhook.model.stamp import Stamp, State
from webhook.server.app import create_app
from webhook.server.options import Options
from webhook.server.replica import Replica
from webhook.tls.contexts import Certificates
from webhook.tls.issuing import issue_ca, issue_serving, write_folder

ALERTS = CHART / "files/alerts.yaml"
RULES = {each["alert"]: each for group in yaml.safe_load(ALERTS.read_text())["groups"] for each in group["rules"]}
DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
PAGE = (ROOT / "docs/metrics.md").read_text()
DAY = 86400
# conda-forge's Prometheus comes without it. tests/live/test_prometheus.py loads the same rules, and never skips.
needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on PATH")


def waiter(name, queue_name, seconds):
    manifest = job(name, queue=queue_name, spec={"suspend": True})
    since = int((time.time() - seconds) * 1e6)
    manifest["metadata"] |= {
        "uid": name,
        "annotations": {STAMP: Stamp(name, State.WAITING, queue_name, since=since).encode()},
    }
    return manifest


@pytest.fixture
def replica(tmp_path):
    ca = issue_ca(timedelta(days=30))
    write_folder(tmp_path, ca.certificate_pem, issue_serving(ca, ["localhost"], timedelta(days=2)))
    objects = [
        node("n1"),
        *(node(name, allocatable=6) for name in ("n2", "n3")),
        pod("running", 3, limits={"cpu": "1500m"}, nodeName="n1", phase="Running"),
        waiter("old", "team", 600),
        waiter("new", "team", 5),
        waiter("stray", "removed", 5),
    ]
    state = state_of(policy(queues=queue(flavors={"gpu": {GPU: 8, "cpu": "2500m"}})), objects)
    options = Options(tmp_path / "no-policy", tmp_path, "", "", None, audit_log=tmp_path / "audit")
    replica = Replica(options, state, Certificates(tmp_path))
    yield replica
    replica.close()


def scrape(replica):
    return create_app(replica).test_client().get("/metrics").text


def submit(replica, manifest, **request):
    request = {"uid": manifest["metadata"]["name"], "operation": "CREATE", "object": manifest, **request}
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    return create_app(replica).test_client().post("/mutate", json=review).json["response"]["allowed"]


def test_the_metrics_tell_the_state(replica):
    assert not submit(replica, pod("large", 6))
    assert not submit(replica, pod("tried", 6), dryRun=True)
    assert submit(replica, pod("small", 1))
    replica.reloader.poll()
    now = samples(scrape(replica))
    expected = {
        ("gpuwarden_decisions_total", "true", "team", "OverQuota", "deny"): 1,
        ("gpuwarden_request_duration_seconds_count", "mutate"): 3,
        ("gpuwarden_claims", "held"): 1,
        ("gpuwarden_quota_nominal", "gpu", "team", "cpu"): 2.5,
        ("gpuwarden_quota_used", "gpu", "team", "cpu"): 1.5,
        ("gpuwarden_quota_used", "gpu", "team", GPU): 4,
        ("gpuwarden_waiting_workloads", "team"): 2,
        ("gpuwarden_waiting_workloads", ""): 1,
        ("gpuwarden_accelerators", GPU): 24,
        ("gpuwarden_degraded_accelerators", GPU): 4,
        ("gpuwarden_degraded_nodes", GPU): 2,
        ("gpuwarden_policy_info", "Enforce", replica.shared.policy.revision): 1,
        ("gpuwarden_policy_failing",): 1,
        ("gpuwarden_policy_reload_failures_total",): 1,
    }
    assert {key: now.get(key) for key in expected} == expected
    assert 600 <= now["gpuwarden_longest_wait_seconds", "team"] < 1200
    for certificate, days in (("serving", 2), ("ca", 30)):
        assert round((now["gpuwarden_certificate_expiry_timestamp_seconds", certificate] - time.time()) / DAY) == days


def test_submitters_cannot_add_series(replica):
    def submit_odd(n):
        submit(replica, pod(f"a{n}", queue=f"queue-{n}", namespace=f"namespace-{n}"))
        submit(replica, pod(f"b{n}", limits={f"nvidia.com/mig-{n}g": "1"}))

    submit_odd(0)
    series = set(samples(scrape(replica)))
    for n in range(1, 30):
        submit_odd(n)
    assert set(samples(scrape(replica))) == series


def test_the_page_the_alerts_and_the_dashboard_name_only_what_exists(replica):
    exported = set(re.findall(r"^# TYPE (\w+)", scrape(replica), re.M))
    assert set(re.findall(r"^\| `(gpuwarden_\w+)`", PAGE, re.M)) == {each for each in exported if "gpuwarden" in each}
    assert set(re.findall(r"`(Gpuwarden\w+)` \| (\w+)", PAGE)) == {
        (name, rule["labels"]["severity"]) for name, rule in RULES.items()
    }
    variables = [each["query"] for each in DASHBOARD["templating"]["list"]]
    asked = " ".join([*QUERIES, *variables, *(each["expr"] for each in RULES.values())])
    assert {each.removesuffix("_bucket") for each in re.findall(r"\b(?:gpuwarden|process)_\w+", asked)} <= exported


@needs_promtool
def test_promtool_accepts_the_metrics_and_the_rules(replica):
    run(["promtool", "check", "metrics"], stdin=scrape(replica))
    run(["promtool", "check", "rules", ALERTS])


# For each alert: a series, its values when all is well, and its values when it must fire.
SIGNS = {
    "GpuwardenDown": ("gpuwarden_ready", "1+0x30", "0+0x30"),
    "GpuwardenNoHolder": ("gpuwarden_lease_holder", "1+0x30", "0+0x30"),
    "GpuwardenRefusingAsUnavailable": ('gpuwarden_decisions_total{reason="Unavailable"}', "0+0x27 9 9", "0+1x30"),
    "GpuwardenCacheStale": ('gpuwarden_cache_age_seconds{resource="pods"}', "8+0x30", "0+60x30"),
    "GpuwardenNotRegistered": ('gpuwarden_registered{phase="mutate"}', "1+0x30", "0+0x30"),
    "GpuwardenSlow": ('gpuwarden_request_duration_seconds_bucket{le="1.0"}', "0+100x30", "0+90x30"),
    "GpuwardenPolicyRefused": ("gpuwarden_policy_failing", "0+0x30", "1+0x30"),
    "GpuwardenCertificateFailing": ("gpuwarden_certificate_failing", "0+0x30", "1+0x30"),
    "GpuwardenCertificateExpiring": (
        "gpuwarden_certificate_expiry_timestamp_seconds",
        f"{45 * DAY}+0x30",
        f"{6 * DAY}+0x30",
    ),
    "GpuwardenAuditRecordsLost": ("gpuwarden_audit_records_lost_total", "3+0x30", "0+0x25 1+0x5"),
    "GpuwardenAcceleratorsDegraded": ("gpuwarden_degraded_accelerators", "0+0x30", "1+0x30"),
    "GpuwardenLongWait": ("gpuwarden_longest_wait_seconds", "0+60x30", f"{DAY}+60x30"),
}


@needs_promtool
def test_each_alert_fires_on_its_own_sign_alone(tmp_path):
    def case(sick):
        series = {name: bad if alert == sick else good for alert, (name, good, bad) in SIGNS.items()}
        series |= {f'gpuwarden_request_duration_seconds_bucket{{le="{le}"}}': "0+100x30" for le in ("2.5", "+Inf")}
        firing = {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": "29m",
            "exp_samples": [{"labels": f'{{alertname="{sick}"}}', "value": 1}] if sick else [],
        }
        inputs = [{"series": name, "values": values} for name, values in series.items()]
        return {"interval": "1m", "input_series": inputs, "promql_expr_test": [firing]}

    tests = {"rule_files": [str(ALERTS)], "tests": [case(each) for each in (None, *RULES)]}
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump(tests))
    run(["promtool", "test", "rules", tmp_path / "tests.yaml"])
