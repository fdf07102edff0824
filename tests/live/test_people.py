"""What the people who use the cluster can learn: `why` with only `edit`, the dashboard, and hours by person."""

import json
import threading
import time
from collections import Counter

import pytest
import yaml
from selenium.webdriver.common.keys import Keys

from tests.support.browser import firefox
from tests.support.builders import GPU, deployment, job, node, policy, queue
from tests.support.commands import run, run_json
from tests.support.dashboard import dashboard
from tests.support.lab import stamp
from tests.support.pages import HOSTILE, find
from tests.support.waiting import WAIT
from webhook.model import keys
from webhook.mutation.patches import merged
from webhook.sandbox.kubelet import set_phase
from webhook.sandbox.processes import wait_until

NODES = [node("n1"), node("n2")]
ANN = "system:serviceaccount:vision:ann"


def allow(lab, namespace, user):
    binding = f"edit-{abs(hash(user))}"
    lab.kubectl("create", "rolebinding", binding, "-n", namespace, "--clusterrole=edit", f"--user={user}")
    wait_until(
        lambda: not lab.kubectl("auth", "can-i", "create", "jobs", "-n", namespace, f"--as={user}").returncode, "edit"
    )
    return f"--as={user}"


def account(lab, namespace, name):
    """The kubeconfig of a service account that has only `edit` in its namespace."""
    lab.kubectl("create", "serviceaccount", name, "-n", namespace)
    allow(lab, namespace, f"system:serviceaccount:{namespace}:{name}")
    config = yaml.safe_load(lab.plane.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": lab.ok("create", "token", name, "-n", namespace).stdout.strip()}
    config["contexts"][0]["context"]["namespace"] = namespace
    (path := lab.folder / f"{name}.kubeconfig").write_text(json.dumps(config))
    return f"--kubeconfig={path}"


def test_with_only_edit_one_learns_why_and_no_name_of_another_namespace(lab):
    shared = [*queue("shared", 16, namespace="vision"), queue("shared", 16, namespace="hidden")[1]]
    lab.add_namespace("vision")
    lab.add_namespace("hidden")
    lab.start(policy(queues=shared, defaults=WAIT | {"reserveAfterSeconds": 0}), NODES, replicas=2)
    ann, rival = account(lab, "vision", "ann"), allow(lab, "hidden", "hidden-person")
    lab.create(job("mine", 1, 4, namespace="vision", labels={keys.TIME_LIMIT: "3600"}), f"--as={ANN}")
    lab.create(job("hidden-runs", 1, 8, namespace="hidden"), rival)
    lab.create(job("hidden-waits", 2, 8, namespace="hidden"), rival)
    wait_until(lambda: stamp(lab.job("hidden-waits", "hidden")).nomination, "room to be kept")
    lab.create(job("train", 1, 4, namespace="vision"), f"--as={ANN}")
    lab.landed("mine-", 1, "vision")

    (answer,) = run_json("why", "job/train", ann, status=1)
    assert (answer["state"], answer["queue"], answer["position"]) == ("waiting", "shared", 2)
    assert "kept for another namespace's Job" in " ".join(answer["details"])
    held = [(each["workload"], each["submitter"], each["amount"]) for each in answer["holders"]]
    assert held == [("(other namespaces)", None, "8"), ("Job vision/mine", ANN, "4")]
    (record,) = run_json("queues", "-n", "vision", ann)
    assert [(each["submitter"], each["amount"]) for each in record["bySubmitter"]] == [
        ("(other namespaces)", "8"),
        (ANN, "4"),
    ]
    assert [(each["workload"], each["position"]) for each in record["waiters"]] == [("Job vision/train", 2)]
    assert (record["waiting"], record["quotas"][0]["used"], len(record["kept"])) == (2, "12", 1)
    wait_until(lambda: run("why", "job/mine", ann, status=None).exit_code == 0, "its pod to run")

    question = f"--annotations={keys.ASK}=why job/train"
    plain = lab.plane.kubectl("run", "ask", "--image=none", "--dry-run=server", question, "-n", "vision", f"--as={ANN}")
    assert "position 2 in line" in plain.stderr
    told = [
        json.dumps([answer, record]),
        plain.stderr,
        run("queues", ann).output,
        run("why", "train", ann, status=1).output,
    ]
    # A near miss must not be answered with the real name, nor a hit with its namespace.
    told += [run("why", name, ann, status=2).output.replace(name, "") for name in ("hidden-run", "hidden-runs")]
    assert not [each for each in told if "hidden" in each]
    assert "cannot create" in run("queues", "-n", "hidden", ann, status=2).output
    assert [each["name"] for each in lab.records() if each["name"].startswith("ask")] == []

    admin = f"--kubeconfig={lab.plane.kubeconfig}"
    assert run_json("why", "job/train", "-n", "vision", admin, status=1)[0]["ahead"] == ["Job hidden/hidden-waits"]
    assert run_json("topology", admin)[0]["free"] == 4
    assert "NotChecked" not in run("doctor", admin, status=None).output
    manifest = json.dumps(job("large", 3, 8, namespace="vision"))
    assert run_json("check", "-f", "-", admin, stdin=manifest, status=1)[0]["reason"] == "Impossible"
    lab.write_policy(policy(queues=queue("renamed", 16, namespace="vision")))
    wait_until(lambda: run_json("queues", admin)[0]["queue"] == "renamed", "the new policy to be found")


class Truth(threading.Thread):
    """GPU-seconds by Job, from a watch of its pods and of its suspension. A Job that may run holds quota for all."""

    def __init__(self, lab, gpus):
        super().__init__(daemon=True)
        self.api, self.gpus, self.seconds, self.ended = lab.api, gpus, Counter(), threading.Event()

    def run(self):
        last = time.time()
        while not self.ended.wait(0.02):
            jobs = self.api.get("/apis/batch/v1/namespaces/default/jobs")["items"]
            pods = Counter(
                each["metadata"]["labels"]["job-name"]
                for each in self.api.get("/api/v1/namespaces/default/pods")["items"]
                if each["status"]["phase"] in ("Pending", "Running")
            )
            span, last = time.time() - last, time.time()
            for each in jobs:
                name, spec = each["metadata"]["name"], each["spec"]
                wanted = 0 if spec["suspend"] else spec["completions"] - each["status"].get("succeeded", 0)
                self.seconds[name] += span * self.gpus * max(wanted, pods[name])


def test_hours_by_person_through_a_wait_an_eviction_and_a_failover(lab):
    reclaims = {"preemption": {"reclaimWithinCohort": "Any"}}
    queues = [*queue("owner", 16, cohortName="all", **reclaims), *queue("guest", 0, cohortName="all")]
    lab.start(policy(queues=queues, preemption={"enabled": True}, defaults=WAIT), NODES, replicas=2)
    people = {name: allow(lab, "default", name) for name in ("ann", "bob", "cy")}
    # The API server compiles the conditions at their first use, which would come between a decision and its store.
    lab.wait_fits(job("probe", 2, 8, queue="guest"))
    (truth := Truth(lab, 8)).start()
    lab.create(job("bob", 2, 8, queue="guest"), people["bob"])
    lab.landed("bob-", 2)
    assert "[Preempting]" in lab.create(job("ann", 2, 8, queue="owner"), people["ann"])
    lab.landed("ann-", 2)
    assert "position" in lab.create(job("cy", 1, 8, queue="owner"), people["cy"])
    set_phase(lab.api, lab.pods("ann-")[0], "Succeeded")
    lab.landed("cy-", 1)
    leader = lab.leader()
    wait_until(lambda: '"verdict":"admit"' in leader.audit_log.read_text().split('"name":"cy"')[-1], "cy's record")
    leader.kill()
    wait_until(lambda: lab.leader() is not leader, "the other replica to take over")
    lab.finish("ann-")
    lab.finish("cy-")
    lab.landed("bob-", 2)
    lab.finish("bob-")
    wait_until(lambda: lab.job("bob")["status"].get("succeeded") == 2, "bob to finish")
    wait_until(lambda: len(lab.records("bob", "release")) >= 2, "the last release")
    truth.ended.set()
    truth.join()

    logs = [each.audit_log for each in lab.replicas]
    rows = {each["user"]: each for each in run_json("audit", "usage", *logs, "--by", "user", "queue")}
    assert {name: each["queue"] for name, each in rows.items() if each["hours"] * 3600 > 8} == {
        "ann": "owner",
        "bob": "guest",
        "cy": "owner",
    }
    for name, seconds in truth.seconds.items():
        # The run takes seconds, so this allows for when each side saw a change. test_usage.py has hours, and exactly.
        assert rows[name]["hours"] * 3600 == pytest.approx(seconds, rel=0.01, abs=16 * 3)
    assert rows["bob"]["borrowedHours"] == pytest.approx(rows["bob"]["hours"])
    assert 0 < rows["bob"]["lostHours"] < rows["bob"]["hours"]
    assert rows["ann"]["lostHours"] == rows["ann"]["borrowedHours"] == 0
    by_queue = {each["queue"]: each["hours"] for each in run_json("audit", "usage", *logs, "--by=queue")}
    for each in run_json("audit", "report", *logs)[0]["queues"]:
        assert by_queue[each["queue"]] == pytest.approx(each["accelerators"][0]["hours"], abs=0.001)
    updates = [one for log in lab.replicas for each in log.records() for one in each.get("usageUpdates", ())]
    charges = [holder["charge"] for each in updates for holder in each["holders"] if holder["name"] == "ann"]
    assert {"gpu": {GPU: 8}} in charges


def test_on_the_dashboard_one_finds_a_waiting_job_reads_why_and_sees_it_start(lab, tmp_path):
    lab.start(policy(16, defaults=WAIT), NODES)
    hostile = allow(lab, "default", HOSTILE[1])
    lab.create(job("first", 2, 8), hostile)
    lab.create(job("second", 1, 8))
    lab.landed("first-", 2)
    with dashboard(tmp_path, f"--kubeconfig={lab.plane.kubeconfig}") as served, firefox(tmp_path) as page:

        def text(selector):
            script = "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent).join('|')"
            return page.execute_script(script, selector)

        def press(*pressed):
            page.switch_to.active_element.send_keys(*pressed)

        errors = []
        page.script.add_javascript_error_handler(errors.append)
        page.get(served.url)
        page.execute_script("window.notReloaded = true")
        assert HOSTILE[1] in text("#workloads")
        press("/")
        press("seco")
        wait_until(lambda: text("#workloads td a") == "Job default/second", "the search")
        page.execute_script("document.querySelector('#workloads td a').focus()")
        press(Keys.ENTER)
        wait_until(lambda: "waits for quota" in text("#verdict"), "the answer")
        assert "Position 1 in queue team" in text("#why")
        assert HOSTILE[1] in text("#why")
        assert (text(".host i"), text(".marked"), find(page, "img")) == ("AAAAAAAA|AAAAAAAA", "", [])
        link = page.current_url

        lab.finish("first-")
        (host,) = lab.landed("second-", 1)
        wait_until(lambda: "is running" in text("#verdict"), "the page to show the start")
        assert text(".marked span") == host
        assert page.execute_script("return window.notReloaded")
        page.get(link)
        assert "Job default/second is running" in text("#verdict")
        served.kill()
        wait_until(lambda: text("#status.stale").startswith("Stale"), "the page to say that it is stale")
        assert [each.text for each in errors] == []


def test_before_any_replica_has_run_the_commands_take_the_policy_that_the_chart_mounts(lab):
    lab.add_namespace("gpuwarden")
    files = {"policy.yaml": yaml.safe_dump_all(policy(queues=queue("mounted", 8)))}
    lab.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "own"}, "data": files}, "-n", "gpuwarden")
    lab.cleanup.callback(lab.ok, "delete", "configmap", "own", "-n", "gpuwarden")
    volumes = [{"name": "policy", "configMap": {"name": "own"}}]
    lab.create(merged(deployment("gpuwarden", 0, 0, volumes=volumes), {"metadata": {"namespace": "gpuwarden"}}))
    records = run_json("queues", f"--kubeconfig={lab.plane.kubeconfig}")
    assert [each["queue"] for each in records] == ["mounted"]
