"""Real services on a real broker, for the tests and the soak."""

import hashlib
import json
import os
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import requests
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from dev.kafka import Broker, free_port

PROGRAM = str(Path(sys.executable).with_name("stream-detector"))


def until[T](condition: Callable[[], T], timeout_s: float = 90) -> T:
    """The first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {timeout_s} s")
        time.sleep(0.1)
    return value


def flags(settings: dict[str, object]) -> list[str]:
    texts = {name: json.dumps(v) if isinstance(v, dict) else str(v) for name, v in settings.items()}
    return [f"--{name.replace('_', '-')}={text}" for name, text in texts.items()]


class Server:
    """A `serve` process. Its standard output and its log are files in `folder`."""

    def __init__(self, command: Sequence[str], folder: Path, port: int, env: dict[str, str] | None = None) -> None:
        self.port, self.output, self.log = port, folder / f"{port}.out", folder / f"{port}.log"
        with self.output.open("wb") as output, self.log.open("wb") as log:
            self.process = subprocess.Popen(command, stdout=output, stderr=log, env=os.environ | (env or {}))

    @classmethod
    def start(cls, folder: Path, /, program: Sequence[str] = (PROGRAM,), **settings: object) -> "Server":
        port = free_port()
        defaults = {"metrics_port": port, "spool_dir": folder / "spool", "cores": 1}
        return cls([*program, "serve", *flags(defaults | settings)], folder, port)

    def status(self, path: str) -> int | None:
        with suppress(requests.ConnectionError):
            return requests.get(f"http://127.0.0.1:{self.port}{path}", timeout=30).status_code
        return None

    def ready(self) -> "Server":
        until(lambda: self.process.poll() is not None or self.status("/readyz") == 200, 300)
        if self.process.poll() is not None:
            raise RuntimeError(self.log.read_text())
        return self

    def samples(self) -> list[Sample]:
        text = requests.get(f"http://127.0.0.1:{self.port}/metrics", timeout=30).text
        return [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def metric(self, name: str, **labels: str) -> float:
        named = (sample for sample in self.samples() if sample.name == f"stream_detector_{name}")
        return sum(sample.value for sample in named if labels.items() <= sample.labels.items())

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        return self.process.wait(120)


class Topics:
    """A fresh pair of topics and a group, used through plain Kafka clients."""

    def __init__(self, broker: Broker, partitions: int = 1, configs: dict[str, str] | None = None) -> None:
        self.broker, self.group = broker, uuid.uuid4().hex[:8]
        self.uploads, self.verdicts = f"uploads-{self.group}", f"verdicts-{self.group}"
        broker.create_topic(self.uploads, partitions, configs)
        broker.create_topic(self.verdicts)
        common = {"bootstrap_servers": broker.address, "reconnect_backoff_max_ms": 500}
        self.producer = KafkaProducer(**common, max_request_size=2**27)
        self._reader = KafkaConsumer(**common, auto_offset_reset="earliest")
        self._reader.assign([TopicPartition(self.verdicts, 0)])
        self._read: list[dict[str, Any]] = []
        self.settings: dict[str, object] = {
            "brokers": broker.address,
            "uploads_topic": self.uploads,
            "verdicts_topic": self.verdicts,
        }

    def send(
        self, key: str | None, value: bytes | dict[str, Any] | None, partition: int | None = None, **headers: object
    ) -> int:
        """Returns the record's offset."""
        encoded = [(name.replace("_", "-"), str(text).encode()) for name, text in headers.items()]
        body = json.dumps(value).encode() if isinstance(value, dict) else value
        sent = self.producer.send(self.uploads, body, key=key and key.encode(), headers=encoded, partition=partition)
        return int(sent.get(120).offset)

    def send_chunks(
        self, key: str, content: bytes, count: int, indices: Sequence[int] = (), partition: int | None = None
    ) -> None:
        size, sha256 = -(-len(content) // count), hashlib.sha256(content).hexdigest()
        for index in indices or range(count):
            self.send(
                key,
                content[index * size :][:size],
                partition,
                chunk_index=index,
                chunk_count=count,
                upload_sha256=sha256,
            )

    def read(self) -> list[dict[str, Any]]:
        """Every verdict so far."""
        while batches := self._reader.poll(200):
            self._read += [json.loads(record.value) for batch in batches.values() for record in batch]
        return self._read

    def wait_for(self, *upload_ids: str, timeout_s: float = 90) -> list[dict[str, Any]]:
        """The latest verdict on each."""
        until(lambda: set(upload_ids) <= {verdict["upload_id"] for verdict in self.read()}, timeout_s)
        latest = {verdict["upload_id"]: verdict for verdict in self._read}
        return [latest[upload_id] for upload_id in upload_ids]

    def committed(self, partition: int = 0) -> Any:
        with KafkaConsumer(
            bootstrap_servers=self.broker.address, group_id=self.group, enable_auto_commit=False
        ) as client:
            return client.committed(TopicPartition(self.uploads, partition), metadata=True)

    def close(self) -> None:
        self.producer.close(timeout=1)
        self._reader.close()
