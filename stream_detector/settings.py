"""Every setting, declared once. Each is read from a flag, a STREAM_DETECTOR_* variable or a TOML file."""

import difflib
import json
import tempfile
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import platformdirs
from pydantic import BaseModel, BeforeValidator, ByteSize, Field, JsonValue, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

from stream_detector.errors import Code, SetupError, UploadError, explain
from stream_detector.verdicts.schema import Action, Fusion

ENV_PREFIX = "STREAM_DETECTOR_"


def _split(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _parse(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) else value


CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split)]
Probability = Annotated[float, Field(ge=0, le=1)]


class Group(BaseModel, use_attribute_docstrings=True, allow_inf_nan=False):
    """Settings that belong together. A field's docstring is its help text."""


class Runtime(Group):
    """Model and hardware"""

    model: str | None = None
    """A bundle's folder or Hugging Face repository. The default is the starter bundle."""
    backend: Literal["auto", "tensorrt", "cuda", "openvino", "eager"] = "auto"
    """What runs the ensemble. auto takes the fastest that works on the device."""
    device: Literal["auto", "cuda", "cpu"] = "auto"
    """Where the ensemble runs. With cuda, a missing GPU is an error."""
    faces_device: Literal["auto", "cpu"] = "auto"
    """Where the networks that find faces run. auto puts them on the ensemble's GPU, if it has one."""
    precision: Literal["auto", "float32"] = "auto"
    """auto uses a faster number format where the hardware has one and the scores still agree."""
    cores: int | None = Field(None, ge=1)
    """Processor cores to use. The default follows the container's CPU quota."""
    batch_wait_ms: float = Field(5, ge=0)
    """How long a crop may wait for others to fill its batch."""
    cache_dir: Path = Field(default_factory=lambda: platformdirs.user_cache_path("stream-detector"))
    """Where built engines are kept."""


class Judging(Group):
    """What is looked at"""

    samples_per_s: float | None = Field(None, gt=0, le=1000)
    """Frames judged for each second of video. By default the bundle's, 2 for the starter, skimming calm faces."""
    every_nth_frame: int | None = Field(None, ge=1)
    """Judge every Nth frame instead. The published method has 10."""
    min_face_px: int = Field(40, ge=12)
    """The smallest face that is looked for, in source pixels."""
    deep_every_s: float = Field(2, ge=0)
    """Seconds between searches for small and turned faces. 0 searches every judged frame."""
    fusion: Fusion | None = None
    """How the members' scores become one. The default is the bundle's."""

    @model_validator(mode="after")
    def _one_way_to_sample(self) -> Self:
        if self.samples_per_s and self.every_nth_frame:
            raise ValueError("set samples_per_s or every_nth_frame, not both")
        return self


class Limits(Group):
    """Limits on one upload"""

    max_bytes: ByteSize = ByteSize(16 * 2**30)
    """The largest file, such as 500MB or 16GiB."""
    max_duration_s: float = Field(12 * 3600, gt=0)
    """The longest video."""
    max_pixels: int = Field(8192 * 8192, ge=1, lt=2**31)
    """The most pixels in a frame."""
    max_faces: int = Field(128, ge=1)
    """The most faces in a frame."""
    max_worker_memory: ByteSize = ByteSize(6 * 2**30)
    """The most memory that decoding it may take."""
    stall_timeout_s: float = Field(60, gt=0)
    """How long the decoder may go without progress before it is killed."""

    def check_size(self, size_bytes: int) -> None:
        if size_bytes > self.max_bytes:
            message = f"the upload has {size_bytes:,} bytes or more; the limit is {self.max_bytes:,} (max_bytes)"
            raise UploadError(Code.TOO_LARGE, message)


class Policy(Group):
    """Policy"""

    review_at: Probability | None = None
    """The score from which an upload is labelled fake and sent to review. The default is the bundle's."""
    block_at: Probability | None = None
    """The score from which an upload is blocked. The default is the bundle's: never, unless it was calibrated."""
    on_no_face: Action = "allow"
    """The action for an upload without a face."""
    on_inconclusive: Literal["review", "block"] = "review"
    """The action for an upload that could be judged only in part."""
    on_error: Literal["review", "block"] = "review"
    """The action for an upload that could not be judged."""
    audit_share: Probability = 0
    """The share of allowed uploads sent to review at random, so that misses can be measured."""


class Kafka(Group):
    """Kafka"""

    brokers: CommaList = []
    """Bootstrap servers, as HOST:PORT,HOST:PORT."""
    uploads_topic: str = "uploads"
    """The topic that uploads arrive on."""
    verdicts_topic: str = "verdicts"
    """The topic that verdicts are written to."""
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    """How the brokers are reached."""
    ssl_cafile: Path | None = None
    """The authority that signed the brokers' certificates. The default is the system's."""
    ssl_certfile: Path | None = None
    """A client certificate, in PEM."""
    ssl_keyfile: Path | None = None
    """Its private key."""
    ssl_password: SecretStr | None = None
    """The key's password."""
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = None
    """How to log in, with a SASL protocol."""
    sasl_username: str | None = None
    """The user; for OAUTHBEARER, the client id."""
    sasl_password: SecretStr | None = None
    """The password; for OAUTHBEARER, the client secret. Prefer the variable: other users can see flags."""
    oauth_token_url: str | None = None
    """For OAUTHBEARER: where client credentials are exchanged for a token."""
    oauth_scope: str | None = None
    """The scope to ask for there."""
    oauth_token_file: Path | None = None
    """For OAUTHBEARER: a file that holds the token, read at each login."""
    msk_region: str | None = None
    """For OAUTHBEARER: log in to Amazon MSK in this region, with IAM."""
    kafka_options: Annotated[dict[str, JsonValue], NoDecode, BeforeValidator(_parse)] = Field({}, repr=False)
    """Other options of kafka-python's clients, as JSON."""
    connect_timeout_s: float = Field(15, gt=0)
    """How long to try the brokers at start."""


class Intake(Group):
    """References and chunks"""

    allow: CommaList = []
    """What references may name, as prefixes: s3://bucket/videos/,https://cdn.example.com/,file:///mnt/uploads/."""
    fetch_timeout_s: float = Field(1800, gt=0)
    """The longest that one download may take."""
    chunk_timeout_s: float = Field(600, gt=0)
    """How long a chunked upload may go without a new chunk."""
    spool_dir: Path = Field(default_factory=lambda: Path(tempfile.gettempdir()))
    """Where chunks and downloads wait for their verdict."""
    spool_quota: ByteSize = ByteSize(32 * 2**30)
    """The most that may wait there."""


class Delivery(Group):
    """Where verdicts go"""

    sinks: CommaList = []
    """Any of kafka, jsonl, webhook, osprey and installed plug-ins. The default is kafka, or jsonl with a folder."""
    verdicts_file: Path | None = None
    """For jsonl: add to this file instead of standard output. With it, a restart skips files that were judged."""
    webhook_url: SecretStr | None = None
    """For webhook: where verdicts are posted."""
    webhook_secret: SecretStr | None = None
    """For webhook: the signing key, in base64, as Standard Webhooks has it (whsec_...)."""
    osprey_topic: str = "osprey.actions_input"
    """For osprey: the topic that the rules engine reads."""
    evidence: str | None = None
    """A folder or s3://, gs:// or azure:// prefix for each upload's evidence. It stores faces, so it is off."""
    retry_for_s: float = Field(300, ge=0)
    """How long a passing fault is retried before it becomes a retryable error."""


class Serving(Group):
    """Service"""

    group: str = "stream-detector"
    """The consumer group."""
    folder: Path | None = None
    """Watch this folder instead of a topic."""
    settle_s: float = Field(5, ge=0)
    """With a folder: how long a file must stay unchanged before it is judged."""
    metrics_host: str = "127.0.0.1"
    """The address that /metrics, /healthz and /readyz listen on. A container needs 0.0.0.0."""
    metrics_port: int = Field(9464, ge=0, le=65535)
    """Their port."""
    drain_timeout_s: float = Field(60, ge=0)
    """How long uploads under way get to finish after SIGTERM. The rest are judged after the restart."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe log lines that are written."""


class Settings(BaseSettings, Runtime, Judging, Limits, Policy, Kafka, Intake, Delivery, Serving):
    model_config = SettingsConfigDict(
        env_prefix=ENV_PREFIX, env_ignore_empty=True, extra="forbid", hide_input_in_errors=True
    )

    def only[G: Group](self, group: type[G]) -> G:
        """One group's settings, without the secrets of others."""
        return group(**self.values_of(group))

    def values_of(self, *groups: type[Group]) -> dict[str, Any]:
        return self.model_dump(mode="json", include={name for group in groups for name in group.model_fields})


def load_settings(given: dict[str, Any], config: Path | None = None) -> Settings:
    """What is `given` wins over variables, and they win over the file."""
    filed = read_toml(config) if config else {}
    if unknown := [key for key in [*filed, *given] if key not in Settings.model_fields]:
        close = difflib.get_close_matches(unknown[0], Settings.model_fields, 1)
        where = f"{config}: " if unknown[0] in filed else ""
        raise SetupError(f"{where}unknown key {', '.join(unknown)}" + "".join(f"; did you mean {c}?" for c in close))
    try:
        return Settings(**filed | EnvSettingsSource(Settings)() | given)
    except ValidationError as error:
        raise SetupError(explain(error)) from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise SetupError(f"{path} is not TOML saved as UTF-8: {error}") from error
