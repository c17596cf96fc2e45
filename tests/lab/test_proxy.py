import http.client
import json
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab.objects import node
from tests.lab.proxy import Proxy
from tests.lab.waiting import until

NODES = "/api/v1/nodes"
WATCH = f"{NODES}?watch=true&resourceVersion=0"


@pytest.fixture
def proxy(cluster):
    with Proxy(cluster) as proxy:
        yield proxy


@pytest.fixture
def get(cluster, proxy):
    def get(path):
        trust = ssl.create_default_context(cafile=cluster.ca_file)
        connection = http.client.HTTPSConnection(proxy.url.removeprefix("https://"), context=trust, timeout=30)
        connection.request("GET", path, headers={"Authorization": f"Bearer {cluster.token}"})
        return connection.getresponse()

    return get


def test_requests_pass_and_are_recorded(proxy, get):
    body = get(f"{NODES}?limit=5").read()

    assert json.loads(body)["kind"] == "NodeList"
    assert [(r.path, r.query, r.bytes) for r in proxy.requests] == [(NODES, {"limit": "5"}, len(body))]


def test_refusal_cuts_streams_and_closes_the_port_until_healed(proxy, get):
    stream = get(WATCH)
    proxy.refuse()

    with pytest.raises(http.client.IncompleteRead):
        stream.read()
    with pytest.raises(ConnectionRefusedError):
        get(NODES)
    proxy.heal()
    assert get(NODES).status == 200


def test_a_fault_can_be_limited_to_some_paths(proxy, get):
    proxy.throttle("/nodes", retry_after=7)
    proxy.refuse("/pods")

    throttled = get(NODES)
    assert (throttled.status, throttled.headers["Retry-After"]) == (429, "7")
    with pytest.raises(ConnectionError):
        get("/api/v1/pods")
    assert get("/api/v1/events").status == 200


def test_a_stream_is_cut_in_mid_line(cluster, proxy, get):
    stream = get(WATCH)
    proxy.cut_mid_line()
    cluster.plant(node("a"))

    with pytest.raises(http.client.IncompleteRead) as cut:
        stream.read()
    assert cut.value.partial.startswith(b'{"type":"ADDED"')
    assert b"\n" not in cut.value.partial


def test_a_silent_stream_stays_open_while_a_new_one_works(cluster, proxy, get):
    silent = get(WATCH)
    proxy.silence()
    cluster.plant(node("a"))
    line = get(WATCH).readline()

    assert [request.bytes for request in proxy.requests] == [0, len(line)]
    assert proxy.requests[0] in proxy.watches()
    proxy.heal()
    assert silent.readline() == line


def test_a_held_list_arrives_once_healed(proxy, get):
    proxy.hold("/nodes")
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(get, NODES)
        until(lambda: proxy.requests and proxy.requests[0].status)
        assert get("/api/v1/pods").read()
        assert not answer.done()
        proxy.heal()
        assert answer.result().status == 200
