import os
import subprocess
from pathlib import Path

import pytest
import requests
from conftest import ROOT, bits, free_address, wait_until

PROMETHEUS = Path(os.getenv("RBM_PROMETHEUS", ""))


@pytest.mark.skipif(not PROMETHEUS.name, reason="scripts/check-api fetches Prometheus")
def test_prometheus_scrapes_it_with_the_compose_files_settings(serve, tmp_path):
    server = serve("--token", "write", "--read-token", "read")
    client = server.client(token="write")
    client.train("m", bits(9, 3), epochs=1)
    server.rbm("list")
    metrics = server.get("/metrics", headers={"Authorization": "Bearer read"}).content
    subprocess.run([PROMETHEUS / "promtool", "check", "metrics"], input=metrics, check=True)

    (tmp_path / "token").write_text("read")
    settings = (ROOT / "docker/prometheus.yml").read_text()
    for old, new in (
        ("rbm:8080", server.http),
        ("/run/secrets/read_token", "token"),
        ("15s", "200ms"),
    ):
        settings = settings.replace(old, new)
    (tmp_path / "prometheus.yml").write_text(settings)
    address = free_address()

    def scraped():
        try:
            reply = requests.get(
                f"http://{address}/api/v1/query", {"query": "rbm_models"}, timeout=10
            )
        except requests.ConnectionError:
            return None
        return reply.ok and reply.json()["data"]["result"]

    command = [
        PROMETHEUS / "prometheus",
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=series",
        f"--web.listen-address={address}",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as prometheus:
        try:
            assert wait_until(scraped)[0]["value"][1] == "1"
        finally:
            prometheus.kill()
