import json
import re
import subprocess

import pytest
import requests
import yaml

from dev.cluster import until
from dev.generate import ROOT
from dev.kafka import free_port, wait_for_port

ALERTS = ROOT / "helm/files/alerts.yaml"
RULES = {
    rule["alert"].removeprefix("StreamDetector"): rule
    for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
}
HEALTHY = {
    "lag": "30+0x300",
    "verdicts_total{status='scored'}": "0+100x300",
    "verdicts_total{status='error'}": "0+1x300",
    "crops_total": "0+999x300",
    "stalled{cause='store'}": "0+0x300",
    "backend_rejected{backend='tensorrt'}": "0+0x300",
    "lost_records_total": "0+0x300",
    "flagged_total": "0+2x300",
    "score_count": "0+100x300",
    "model_info": "1+0x300",
}
FAULTS = [
    ("FallingBehind", {"lag": "0+50x300"}, {}),
    ("Stalled", {"stalled{cause='store'}": "0+0x200 4+0x100"}, {"cause": "store"}),
    ("Stalled", {name: "7+0x300" for name in HEALTHY if name.startswith(("verdicts", "crops"))}, {}),
    ("Errors", {"verdicts_total{status='error'}": "0+10x300"}, {}),
    ("FellBack", {"backend_rejected{backend='tensorrt'}": "1+0x300"}, {"backend": "tensorrt"}),
    ("UploadsLost", {"lost_records_total": "0+0x250 3+0x50"}, {}),
    ("UploadsLost", {"lost_records_total": "_x250 3+0x50"}, {}),
    ("FlagRateShift", {"flagged_total": "0+2x220 440+9x80"}, {}),
    ("FlagRateShift", {"flagged_total": "0+2x200 400+0x100"}, {}),
    ("Down", {"model_info": "1+0x200 stale"}, {}),
]


def case(changes, expected):
    def series(name):
        metric, _, labels = name.rstrip("}").partition("{")
        return f"stream_detector_{metric}{{job='stream-detector',{labels}}}"

    def alert(name, labels):
        return {
            "exp_labels": {"job": "stream-detector"} | RULES[name]["labels"] | labels,
            "exp_annotations": RULES[name]["annotations"],
        }

    return {
        "interval": "1m",
        "input_series": [{"series": series(name), "values": values} for name, values in (HEALTHY | changes).items()],
        "alert_rule_test": [
            {
                "eval_time": "290m",
                "alertname": RULES[name]["alert"],
                "exp_alerts": [alert(name, labels) for labels in firing],
            }
            for name, firing in expected.items()
        ],
    }


@pytest.mark.slow
def test_each_alert_fires_on_its_fault_and_none_in_health(need, tmp_path):
    assert {name for name, _, _ in FAULTS} == set(RULES)
    cases = [case({}, dict.fromkeys(RULES, ())), *(case(changes, {name: [labels]}) for name, changes, labels in FAULTS)]
    (tmp_path / "test.yaml").write_text(yaml.dump({"rule_files": [str(ALERTS)], "tests": cases}))
    assert subprocess.run([need("promtool"), "test", "rules", tmp_path / "test.yaml"]).returncode == 0


def test_each_alert_is_in_the_runbook():
    assert [name for name in RULES if f"StreamDetector{name}`" not in (ROOT / "docs/operating.md").read_text()] == []


def test_every_query_finds_data_in_a_real_prometheus(need, render, topics, serve, tmp_path, real, fake):
    server, port, job = serve(), free_port(), "a-stream-detector"
    target = {"targets": [f"127.0.0.1:{server.port}"], "labels": {"namespace": "default"}}
    config = {"global": {"scrape_interval": "500ms"}, "scrape_configs": [{"job_name": job, "static_configs": [target]}]}
    (tmp_path / "prometheus.yml").write_text(yaml.dump(config))
    chart = render("--set=monitoring.prometheusRule=true,autoscaling.enabled=true,autoscaling.prometheus=http://p")
    panels = json.loads((ROOT / "helm/files/dashboard.json").read_text())["panels"]
    drawn = [target["expr"] for panel in panels for target in panel.get("targets", ()) if "DCGM" not in target["expr"]]
    queries = [query.replace("$job", job).replace("$__rate_interval", "5m") for query in drawn]
    # An alert's whole expression is empty in health, so it is its series that must have data.
    alerts = {rule["alert"]: rule["expr"] for rule in chart["PrometheusRule"]["spec"]["groups"][0]["rules"]}
    assert len(alerts) == len(RULES)
    queries += [
        *re.findall(r"stream_detector_\w+{.*?}", " ".join(alerts.values())),
        chart["ScaledObject"]["spec"]["triggers"][0]["metadata"]["query"],
    ]

    def values(query):
        answer = requests.get(f"http://127.0.0.1:{port}/api/v1/query", {"query": query}, timeout=30)
        answer.raise_for_status()
        return [series for series in answer.json()["data"]["result"] if series["value"][1] != "NaN"]

    def all_have_data():
        queries[:] = [query for query in queries if not values(query)]
        return not queries

    def firing():
        return [name for name, alert in alerts.items() if values(alert)]

    def send(*contents):
        for content in contents:
            topics.send(None, content)

    command = [
        need("prometheus"),
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as prometheus:
        try:
            wait_for_port(port, prometheus)
            until(lambda: requests.get(f"http://127.0.0.1:{port}/-/ready", timeout=30).ok)
            # Only what comes after the first scrape is an increase.
            until(lambda: values("stream_detector_model_info"))
            send(real, fake, b"junk")
            until(all_have_data)
            assert firing() == []
            send(*[b"junk"] * 20)
            until(lambda: "StreamDetectorErrors" in firing())
        finally:
            print("without data:", queries)
            prometheus.kill()


def test_every_series_is_there_before_the_first_upload(topics, serve, web, real):
    """Prometheus sees no increase in a series that first appears with a count in it."""

    def series():
        counts = re.compile(r"stream_detector_\w+_(total|count)")
        return {(s.name, *s.labels.items()) for s in server.samples() if counts.fullmatch(s.name)}

    server = serve(allow=web.url)
    before = series()
    topics.send("referenced", {"url": web.serve("/a", real)})
    topics.send("junk", b"junk")
    until(lambda: server.metric("verdicts_total") == 2)
    assert series() == before
