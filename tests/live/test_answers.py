"""The commands for people, against a real control plane."""

import json
import subprocess
import sys
from pathlib import Path

from tests.support.builders import GPU, container, job, node, pod, policy, queue, settings
from tests.support.commands import run, run_json, save, short_of_one_gpu, training
from tests.support.lab import is_gated
from webhook.sandbox.kubelet import Kubelet, add_nodes
from webhook.sandbox.processes import wait_until


def live(lab):
    return f"--policy={lab.policy_dir}", f"--kubeconfig={lab.plane.kubeconfig}"


def names_the_lost_gpu(result):
    first = result.stdout.splitlines()[0]
    return "k8s-worker-05" in first and "3 of 4" in first


def test_a_job_that_gpuwarden_never_saw_is_pending_for_one_lost_gpu(lab, tmp_path):
    lab.write_policy(policy())
    add_nodes(lab.api, short_of_one_gpu())
    lab.cleanup.enter_context(Kubelet(lab.api))
    lab.create(training("job-3343"))
    assert lab.landed("job-3343", 1) == ["k8s-worker-04"]
    lab.create(training("job-3355"))
    wait_until(lambda: any(each["status"].get("conditions") for each in lab.pods("job-3355")), "the scheduler's answer")

    why, doctor = run("why", "job/job-3355", *live(lab), status=1), run("doctor", *live(lab), status=1)
    assert names_the_lost_gpu(why)
    assert "The scheduler says: 0/4 nodes are available" in why.stdout
    assert names_the_lost_gpu(doctor)
    assert "[NotRegistered]" in doctor.stdout

    kubeconfig = lab.plane.kubeconfig
    environment = {"PATH": str(Path(sys.executable).parent), "HOME": str(tmp_path), "KUBECONFIG": str(kubeconfig)}
    kubectl = lab.kubectl("version", "--client").args[0]
    plugin = subprocess.run(
        [kubectl, "gpuwarden", "why", "job/job-3355"], env=environment, capture_output=True, text=True
    )
    assert plugin.returncode == 1, plugin.stderr
    assert names_the_lost_gpu(plugin)

    dump = lab.ok("get", "nodes,pods,jobs", "-A", "-o", "yaml").stdout
    assert names_the_lost_gpu(run("why", "job/job-3355", "--cluster=-", stdin=dump, status=1))

    lab.set_allocatable("k8s-worker-05", 4)
    wait_until(lambda: run("why", "job/job-3355", *live(lab), status=None).exit_code == 0, "why to say that it runs")


def test_the_same_job_waits_under_gpuwarden_and_a_snapshot_says_the_same(lab, tmp_path):
    lab.start(policy(), short_of_one_gpu())
    first = training("job-3343")
    first["spec"]["template"]["spec"]["containers"][0] |= {
        "env": [{"name": "KEY", "value": "hunter2"}],
        "args": ["hunter2"],
    }
    lab.ok("apply", "-f", "-", manifest=first)
    lab.landed("job-3343", 1)
    lab.create(training("job-3355"))
    lab.create(pod("gated", 4))
    assert is_gated(lab.get("pod", "gated"))

    why = run("why", "job/job-3355", *live(lab), status=1)
    assert names_the_lost_gpu(why)
    assert names_the_lost_gpu(run("doctor", *live(lab), status=1))
    assert [each["check"] for each in run_json("doctor", *live(lab), status=1)] == ["AllocatableBelowCapacity"]
    (answer,) = run_json("why", "pod/gated", *live(lab), status=1)
    assert (answer["position"], answer["ahead"]) == (2, ["Job default/job-3355"])
    assert [(each["workload"], each["amount"]) for each in answer["holders"]] == [("Job default/job-3343", "4")]

    (tmp_path / "snapshot.yaml").write_text(text := run("snapshot", *live(lab)).stdout)
    assert "hunter2" not in text
    for command in (["doctor"], ["queues"], ["topology"], ["why", "job/job-3355"], ["why", "pod/gated"]):
        saved = (live(lab)[0], f"--cluster={tmp_path / 'snapshot.yaml'}")
        answers = [run_json(*command, *flags, status=None) for flags in (live(lab), saved)]
        for leader in (each for answer in answers for each in answer[0].get("holders", ())):
            assert leader.pop("ageSeconds") >= 0
        assert answers[0] == answers[1]

    lab.replicas[0].terminate()
    assert "NoReplica" in [each["check"] for each in run_json("doctor", *live(lab), status=1)]


def test_someone_who_may_list_only_nodes_pods_and_jobs_still_gets_an_answer(lab):
    add_nodes(lab.api, [node("n1", 1)])
    lab.ok("create", "quota", "none", "--hard=pods=0")
    wait_until(lambda: lab.get("quota", "none")["status"].get("hard"), "the ResourceQuota to be counted")
    lab.create(job("refused"))
    lab.ok("create", "serviceaccount", "reader")
    lab.cleanup.callback(lab.kubectl, "delete", "clusterrole/reader", "clusterrolebinding/reader", "sa/reader")
    flag = f"--kubeconfig={lab.plane.write_kubeconfig('reader', lab.ok('create', 'token', 'reader').stdout.strip())}"
    assert "cannot list nodes: 403" in run("why", "job/refused", flag, status=2).stderr

    lab.ok("create", "clusterrole", "reader", "--verb=list", "--resource=nodes,pods,jobs.batch,events")
    lab.ok("create", "clusterrolebinding", "reader", "--clusterrole=reader", "--serviceaccount=default:reader")
    wait_until(lambda: "exceeded quota" in run("why", "job/refused", flag, status=None).stdout, "the Job's event")
    assert "you may not list namespaces" in run("why", "job/refused", flag, status=1).stderr
    assert {each["check"] for each in run_json("doctor", flag)} == {"NotChecked"}


def test_replaying_a_real_run(lab, tmp_path):
    nodes = [node("n1"), node("n2", allocatable=6)]
    lab.start(policy(16), nodes, flags=["--audit-max-mb=0.008", "--audit-keep=50"])
    lab.create(job("first", 2, 4))
    lab.create(job("second", 1, 2, indexed=False, containers=[container(2, env=[{"name": "K", "value": "hunter2"}])]))
    assert "[OverQuota]" in lab.refused(job("over", 2, 4))
    assert "[Impossible]" in lab.refused(pod("huge", 12))
    assert "[NoQueue]" in lab.refused(job("lost", queue="none"))
    assert "[Invalid]" in lab.refused(job("odd", required="moon"))
    assert "[NoRoom]" in lab.create(job("no-room", 1, 6))
    lab.create(job("paused", spec={"suspend": True}))
    lab.create(job("tried"), "--dry-run=server")
    assert lab.kubectl("label", "job", "first", "kueue.x-k8s.io/queue-name=other").returncode
    lab.landed("second", 1)
    lab.set_allocatable("n2", 8)
    lab.landed("no-room", 1)
    growth = json.dumps({"spec": {"parallelism": 3, "completions": 3}})
    assert "[OverQuota]" in lab.kubectl("patch", "job", "first", "-p", growth).stderr
    lab.landed("first", 2)
    for name in ("first", "no-room"):
        lab.finish(name)
    lab.wait_fits(job("probe", 7, 2))
    lab.ok("patch", "job", "paused", "-p", json.dumps({"spec": {"suspend": False}}))
    lab.create(pod("last", 4))
    lab.replicas[0].terminate()

    files = sorted(tmp_path.glob("audit-*"))
    assert sum(each.suffix == ".gz" for each in files) >= 2
    records = run_json("audit", "list", *files)
    assert "hunter2" not in json.dumps(records)
    own = run("audit", "replay", *files, "--policy", save(tmp_path / "same.yaml", policy(16)[::-1]))
    assert own.stdout.startswith("0 of 12 verdicts would change.")
    assert "1 record that no policy decides" in own.stdout
    halved = run_json("audit", "replay", *files, "--policy", save(tmp_path / "half.yaml", policy(8)), status=1)
    assert [(each["name"], each["verdict"], each["replayed"]["verdict"]) for each in halved] == [
        ("second", "admit", "deny"),
        ("no-room", "wait", "deny"),
    ]
    (team,) = (each for each in run_json("audit", "report", *files)[0]["queues"] if each["queue"])
    assert (team["waits"]["started"], team["accelerators"][0]["resource"], team["accelerators"][0]["peak"]) == (
        1,
        GPU,
        16,
    )


def test_replaying_a_burst_through_two_replicas_from_their_joined_output(lab, tmp_path):
    def documents(quota):
        queues = [*queue("a", quota, cohortName="all"), *queue("b", quota, cohortName="all")]
        return [*policy(queues=queues)[:-1], settings(queues={"b": {"overQuota": "Wait"}})]

    lab.start(documents(8), [node("n1"), node("n2")], replicas=2)
    for prefix in ("before", "after"):
        lab.post_all([pod(f"{prefix}-{n}", 1 + n % 3, queue="ab"[n % 2]) for n in range(24)], 8)
        lab.finish("before-1")
        if prefix == "before":
            leader = lab.leader()
            leader.terminate()
    for replica in lab.replicas:
        replica.terminate()

    # As `kubectl logs --prefix` gives it: one pod after another, the server's own lines included.
    texts = [
        each.log.read_text() + each.audit_log.read_text()
        for each in sorted(lab.replicas, key=lambda each: each is leader)
    ]
    stdin = "".join(f"[pod/gpuwarden/main] {line}" for text in texts for line in text.splitlines(True))
    assert all('"verdict":"deny"' in text for text in texts)
    own = run("audit", "replay", "--policy", save(tmp_path / "same.yaml", documents(8)[::-1]), stdin=stdin)
    assert int(own.stdout.split()[2]) >= 48
    assert "note: skipped" in own.stderr
    assert run_json("audit", "replay", "--policy", save(tmp_path / "half.yaml", documents(4)), stdin=stdin, status=1)
