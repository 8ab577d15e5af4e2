"""A stand-in for the Confluent Schema Registry's REST API. It checks no schema and no compatibility."""

import base64
import json
import ssl
import tempfile
import threading
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, unquote, urlsplit

from harness.loopback import HOST
from harness.tls import CertificateAuthority

type Json = dict[str, Any]
type Reply = tuple[int, object]


def frame(schema_id: int, body: bytes) -> bytes:
    """A message in the registry's wire format."""
    return b"\0" + schema_id.to_bytes(4) + body


class Registry:
    """Serves on a free loopback port while it is used as a context manager.

    With `login` or `token` it asks for that. With `tls` it speaks HTTPS, and with `client_certificates` it also asks
    for a certificate from that authority. While `unavailable` is set, every answer is a 503.
    `requests` lists the paths that were asked for.
    """

    def __init__(
        self,
        *,
        login: tuple[str, str] | None = None,
        token: str | None = None,
        tls: CertificateAuthority | None = None,
        client_certificates: bool = False,
    ) -> None:
        self.unavailable = False
        self.requests: list[str] = []
        self._schemas: list[Json] = []
        self._subjects: dict[str, list[int]] = {}
        self._lock = threading.RLock()
        self._authorization = f"Bearer {token}" if token else None
        user = ""
        if login:
            self._authorization = f"Basic {base64.b64encode(':'.join(login).encode()).decode()}"
            user = f"{quote(login[0], safe='')}:{quote(login[1], safe='')}@"
        self._server = _Server(self)
        if tls:
            self._server.socket = _tls_context(tls, client_certificates).wrap_socket(
                self._server.socket, server_side=True, do_handshake_on_connect=False
            )
        self.url = f"{'https' if tls else 'http'}://{user}{HOST}:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def register(
        self, subject: str, schema: object, schema_type: str = "AVRO", references: Mapping[str, str] | None = None
    ) -> int:
        """Returns the schema's id. A str is the schema's text. `references` maps names to subjects, at their latest."""
        pinned = [
            {"name": name, "subject": other, "version": len(self._subjects[other])}
            for name, other in (references or {}).items()
        ]
        text = schema if isinstance(schema, str) else json.dumps(schema)
        return self._add(subject, {"schema": text, "schemaType": schema_type, "references": pinned})

    def schema(self, schema_id: int) -> str:
        return str(self._schemas[schema_id - 1]["schema"])

    def answer(self, method: str, target: str, authorization: str | None, body: bytes) -> Reply:
        with self._lock:
            self.requests.append(target)
            if self.unavailable:
                return _error(503, "Service Unavailable")
            if self._authorization not in (None, authorization):
                return _error(401, "Unauthorized")
            return self._route(method, [unquote(part) for part in urlsplit(target).path.split("/") if part], body)

    def _route(self, method: str, path: list[str], body: bytes) -> Reply:
        match method, path:
            case "GET", []:
                return 200, {}
            case "GET", ["schemas", "types"]:
                return 200, ["JSON", "PROTOBUF", "AVRO"]
            case "GET", ["schemas", "ids", number]:
                known = number.isdecimal() and 1 <= int(number) <= len(self._schemas)
                return (200, self._schemas[int(number) - 1]) if known else _error(40403, f"Schema {number} not found")
            case "GET", ["subjects"]:
                return 200, list(self._subjects)
            case "POST", ["subjects", subject, "versions"]:
                return 200, {"id": self._add(subject, json.loads(body))}
            case "GET", ["subjects", subject, "versions", *version] if len(version) < 2:
                return self._versions(subject, *version)
        return _error(404, "HTTP 404 Not Found")

    def _versions(self, subject: str, version: str | None = None) -> Reply:
        if subject not in self._subjects:
            return _error(40401, f"Subject '{subject}' not found.")
        ids = self._subjects[subject]
        if version is None:
            return 200, list(range(1, len(ids) + 1))
        number = len(ids) if version in ("latest", "-1") else int(version) if version.isdecimal() else 0
        if not 1 <= number <= len(ids):
            return _error(40402, f"Version {version} not found.")
        schema_id = ids[number - 1]
        return 200, {"subject": subject, "version": number, "id": schema_id} | self._schemas[schema_id - 1]

    def _add(self, subject: str, given: Json) -> int:
        # The real one leaves out the type AVRO and an empty list of references.
        kept = ("schema", "schemaType", "references")
        schema = {name: given[name] for name in kept if given.get(name) not in (None, "AVRO", [])}
        with self._lock:
            if schema not in self._schemas:
                self._schemas.append(schema)
            schema_id = self._schemas.index(schema) + 1
            if schema_id not in self._subjects.setdefault(subject, []):
                self._subjects[subject].append(schema_id)
            return schema_id


class _Server(ThreadingHTTPServer):
    def __init__(self, registry: Registry) -> None:
        super().__init__((HOST, 0), _Handler)
        self.registry = registry

    def handle_error(self, *_: object) -> None:
        """Clients that are killed, or that refuse our certificate, hang up at any moment."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = self.server.registry.answer(self.command, self.path, self.headers["Authorization"], body)
        content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def do_POST(self) -> None:
        self.do_GET()

    def log_message(self, *_: object) -> None:
        pass


def _error(code: int, message: str) -> Reply:
    """The registry's own codes start with the HTTP status."""
    return int(str(code)[:3]), {"error_code": code, "message": message}


def _tls_context(authority: CertificateAuthority, client_certificates: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder) / "server.crt", Path(folder) / "server.key"
        authority.issue(*files)
        context.load_cert_chain(*files)
    if client_certificates:
        context.load_verify_locations(authority.certificate)
        context.verify_mode = ssl.CERT_REQUIRED
    return context
