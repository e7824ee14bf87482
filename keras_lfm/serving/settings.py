"""The server's settings, and the limits that keep it responsive. docs/serving.md states each."""

import ipaddress
import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass, field

from keras_lfm.common.checks import check_integer
from keras_lfm.errors import SettingsError

TOKEN_VARIABLE = "KERAS_LFM_TOKEN"

MAX_BODY_BYTES = 4 * 1024 * 1024
"""This holds the longest text allowed, even if JSON spells each character in twelve bytes."""

MAX_NESTING = 16
MAX_REQUEST_TEXTS = 1_000

MAX_ANSWER_IDS = 2_000_000
"""The `tokenize` signature pads each text to the longest, so its answer can dwarf the request."""

MAX_BATCH_CHARACTERS = 50_000
"""A longer text has a batch to itself."""

MAX_QUEUED_TEXTS = 10_000
MAX_CONNECTIONS = 2_000

MAX_BYTES_IN_FLIGHT = 64 * 1024 * 1024
"""For all unanswered requests together. A small body is taken even when this is used up."""

SMALL_BODY_BYTES = 64 * 1024
"""A request that is more work than this much text goes to the worker process."""

CLIENT_SECONDS = 30
"""How long a client may take to send a whole request, or to take an answer."""

SHUTDOWN_SECONDS = 30
"""How long requests in flight get after SIGTERM, so that a stalled client cannot hold the exit."""


@dataclass(frozen=True)
class ServerSettings:
    """The choices of `keras-lfm serve`: one field for each flag, and the bearer token."""

    host: str = "127.0.0.1"
    port: int = 8501
    allow_host: Sequence[str] = ()
    name: str = "model"
    batch_size: int = 128
    precision: str = "exact"
    request_log: bool = False
    single_process: bool = False
    token: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        check_integer("--batch-size", self.batch_size)
        if not re.fullmatch(r"\w[\w.-]*", self.name, re.ASCII):
            raise SettingsError(
                "--name must be letters, digits and _, with - or . only after the first. "
                f"Received: {self.name!r}"
            )
        if not 0 <= self.port <= 65_535:
            raise SettingsError(f"--port must be from 0 to 65535. Received: {self.port}")
        # An unset shell variable must not open the server to the network, or to everyone.
        if not self.host:
            raise SettingsError("--host is empty. Give an address, or leave the flag out.")
        for name in self.allow_host:
            if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
                raise SettingsError(
                    "--allow-host takes a name such as reviews.example.com, without a scheme or "
                    f"a port. Received: {name!r}"
                )
        if self.token is not None and not re.fullmatch("[!-~]+", self.token):
            raise SettingsError(
                f"{TOKEN_VARIABLE} must be ASCII letters, digits or punctuation, and not empty. "
                "Unset it to serve without a token."
            )

    @property
    def is_on_loopback(self) -> bool:
        """Whether only this machine can connect."""
        addresses = (found[4][0] for found in socket.getaddrinfo(self.host, None))
        return any(ipaddress.ip_address(address).is_loopback for address in addresses)
