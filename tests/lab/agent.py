"""A loopback stand-in for the EKS Pod Identity agent, whose behaviour can change while it runs."""

import json
import socket
import socketserver
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from http.server import BaseHTTPRequestHandler

PATH = "/v1/credentials"
SECRET = "stand-in-secret-access-key"


class Behaviour(Enum):
    HEALTHY = auto()
    NO_ASSOCIATION = auto()  # as with the real agent, only a request with a token finds out
    HANG_ON_CONNECT = auto()
    HANG_ON_READ = auto()
    REFUSE = auto()
    RESET = auto()
    OTHER_SERVER = auto()
    DRIP = auto()
    REDIRECT = auto()
    ENDLESS = auto()
    THROTTLE = auto()
    SERVER_ERROR = auto()


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: dict  # names in lower case
    body: bytes


@dataclass(frozen=True)
class Answer:
    status: int
    body: str
    headers: dict = field(default_factory=dict)


def upstream_error(status, code):
    """How the agent passes on an error from EKS Auth."""
    return Answer(status, f"[0b1c2d3e]: ({code}): the request failed, fault: client\n")


NOT_FOUND = Answer(404, "404 page not found\n")
FIXED_ANSWERS = {
    Behaviour.OTHER_SERVER: NOT_FOUND,
    Behaviour.REDIRECT: Answer(307, "", {"Location": "/elsewhere"}),
    Behaviour.THROTTLE: Answer(429, "Too Many Requests\n"),
    Behaviour.SERVER_ERROR: Answer(500, "[]\n"),
}


class Agent:
    """`with Agent() as agent:` serves `agent.url`; `agent.behave(...)` switches, on the same port.

    A behaviour is a `Behaviour`, or a function from `Request` to `Answer`, which can play STS or IMDS.
    """

    def __init__(self, behaviour=Behaviour.HEALTHY):
        self.behaviour = behaviour
        self.requests = []
        self.connections = 0
        self.port = 0
        self._listening = ExitStack()

    @property
    def origin(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def url(self):
        return self.origin + PATH

    def __enter__(self):
        self._listen()
        return self

    def __exit__(self, *_):
        self._listening.close()

    def behave(self, behaviour):
        rebind = {self.behaviour, behaviour} & {Behaviour.REFUSE, Behaviour.HANG_ON_CONNECT}
        self.behaviour = behaviour
        if rebind:
            self._listening.close()
            self._listen()

    def _listen(self):
        server = self._listening.enter_context(_Server(self))
        server.server_bind()
        self.port = server.server_address[1]
        if self.behaviour is Behaviour.REFUSE:
            return  # bound but not listening, so the port stays ours
        if self.behaviour is Behaviour.HANG_ON_CONNECT:
            # Linux drops every further SYN once the backlog is full, and one connection fills this one.
            server.socket.listen(0)
            self._listening.enter_context(socket.create_connection(server.server_address, timeout=5))
            return
        server.server_activate()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self._listening.callback(server.stopping.set)
        self._listening.callback(server.shutdown)


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, agent):
        super().__init__(("127.0.0.1", agent.port), _Handler, bind_and_activate=False)
        self.agent = agent
        self.stopping = threading.Event()

    def process_request(self, request, client_address):
        self.agent.connections += 1
        super().process_request(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # offers keep-alive, so that a client that reuses connections shows

    def handle(self):
        with suppress(OSError):  # probes hang up on most of the faults
            super().handle()

    def log_message(self, *_):
        pass

    def respond(self):
        agent = self.server.agent
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        request = Request(self.command, self.path, headers, body)
        agent.requests.append(request)
        match behaviour := agent.behaviour:
            case Behaviour.HANG_ON_READ:
                self.rfile.read()  # until the client gives up
            case Behaviour.RESET:
                self.close_connection = True
            case Behaviour.DRIP:
                self.stream(b" ", pause=0.02)
            case Behaviour.ENDLESS:
                self.stream(b" " * 65536, pause=0)
            case Behaviour():
                self.send(FIXED_ANSWERS.get(behaviour) or _as_the_agent(request, behaviour))
            case _:
                self.send(behaviour(request))

    do_GET = do_PUT = do_POST = do_CONNECT = respond

    def send(self, answer):
        body = answer.body.encode()
        self.send_response(answer.status)
        for name, value in {"Content-Length": len(body), **answer.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def stream(self, chunk, pause):
        self.send_response(200)
        self.send_header("Connection", "close")
        self.end_headers()
        while not self.server.stopping.wait(pause):
            self.wfile.write(chunk)


def _as_the_agent(request, behaviour):
    if request.path != PATH:
        return NOT_FOUND
    if not request.headers.get("authorization"):
        return Answer(400, "Service account token cannot be empty\n")
    if behaviour is Behaviour.NO_ASSOCIATION:
        return upstream_error(404, "ResourceNotFoundException")
    credentials = {
        "AccessKeyId": "stand-in-access-key-id",
        "SecretAccessKey": SECRET,
        "Token": "stand-in-session-token",
        "AccountId": "123456789012",
        "Expiration": (datetime.now(UTC) + timedelta(hours=6)).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }
    return Answer(200, json.dumps(credentials))
