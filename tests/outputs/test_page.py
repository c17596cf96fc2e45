"""The status page in headless Chromium."""

import contextlib
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from exporter import runbooks
from exporter.explain.result import KINDS, WORKLOAD_KINDS
from exporter.model.health import Source
from exporter.model.store import Store
from exporter.outputs import page as status_page
from exporter.outputs.findings import Subject
from exporter.outputs.incidents import incidents_in
from exporter.outputs.links import Names
from tests import demo
from tests.lab.exporter import Exporter
from tests.lab.moto_aws import MotoAws
from tests.lab.programs import CHROMIUM_ARGS, find
from tests.lab.stage import LiveStage
from tests.lab.waiting import until
from tests.outputs.documents import document_of, played, with_every_text
from tests.scenarios.catalog import prepared
from tests.scenarios.founding import FOUNDING, MissingAgent
from tests.scenarios.normal import IrsaWithNoAgent

PREFIX = "/tools/karpenter"
PHONE = {"width": 360, "height": 740}
OPEN_ALL = "document.querySelectorAll('details').forEach(each => each.open = true)"
INSPECT = (Path(__file__).parent / "inspect_page.js").read_text()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find("chromium"), args=CHROMIUM_ARGS, timeout=120_000)


@contextlib.contextmanager
def visit(browser, url, **options):
    """Fails if the page logs an error, such as a breach of its policy, or asks for anything else."""
    with browser.new_context(**options) as context:
        page, complaints, requests = context.new_page(), [], []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        yield page
        assert (complaints, requests) == ([], [url])


@contextlib.contextmanager
def behind_prefix(get):
    """A proxy that strips its prefix, as an ingress does."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            inside = self.path.startswith(PREFIX)
            status, headers, body = get(self.path.removeprefix(PREFIX)) if inside else (404, {}, b"")
            self.send_response_only(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{PREFIX}/"
        finally:
            server.shutdown()


def html_of(document):
    return status_page.render(document, Names(Store()))


@contextlib.contextmanager
def showing(browser, document, **options):
    headers = {"Content-Type": "text/html", "Content-Security-Policy": status_page.CONTENT_SECURITY_POLICY}
    body = html_of(document).encode()
    with behind_prefix(lambda _: (200, headers, body)) as url, visit(browser, url, **options) as page:
        yield page


@pytest.fixture(scope="module")
def eventful():
    world = played(*FOUNDING)
    world.disconnect(Source.EVENTS)
    return document_of(world.advance(world.rules.hold))


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")


@pytest.fixture(scope="module")
def demo_url(shared_cluster):
    """The demo's status page, behind a path prefix."""
    shared_cluster.reset()
    shared_cluster.install_crds(demo.RELEASE)
    with MotoAws() as aws, LiveStage(shared_cluster, demo.RELEASE, aws) as stage:
        stories = prepared(stage, *demo.STORIES)
        with demo.exporter_for(stage, shared_cluster.kubeconfig()) as exporter, behind_prefix(exporter.get) as url:
            demo.play(stage, stories, exporter)
            yield url


@pytest.mark.release
@pytest.mark.timeout(900)  # it opens about 200 pages
def _open_unless_limited(page, url):
    """A crawler asks faster than the exporter lets visitors read from the API server."""
    reply = page.goto(url)
    return reply if reply.ok or "being spared" not in page.inner_text("h1") else None


def test_every_link_on_the_demos_pages_leads_somewhere_and_each_page_suits_a_phone(browser, demo_url):
    waiting, anchors, wanted, faults = [demo_url], {}, set(), {}
    with browser.new_context(viewport=PHONE) as context:
        page = context.new_page()
        while waiting:
            if (url := waiting.pop()) in anchors:
                continue
            anchors[url] = {""}
            assert url.startswith(demo_url)
            if url.removeprefix(demo_url).startswith(("api/", "metrics")):
                assert page.request.get(url).ok, url
                continue
            reply = until(lambda url=url: _open_unless_limited(page, url))
            assert reply.ok, (url, page.inner_text("h1"))
            assert reply.headers["content-security-policy"] == status_page.CONTENT_SECURITY_POLICY
            found = page.evaluate(INSPECT)
            anchors[url] |= set(found["ids"])
            links = {tuple(link.partition("#")[::2]) for link in found["links"] if not link.startswith("https://")}
            waiting += [target for target, _ in links]
            wanted |= links
            faults |= dict.fromkeys(found["faults"], url)
    assert [(target, anchor) for target, anchor in wanted if anchor not in anchors[target]] == []
    assert faults == {}
    asked = {match[1] for url in anchors if (match := re.search(r"/explain\?(\w+)=", url))}
    assert {"workload" if kind in WORKLOAD_KINDS else kind for kind in asked} == set(KINDS)
    assert {f"{demo_url}runbooks/{name}" for name in runbooks.summaries()} <= anchors.keys()


def test_the_demos_first_screen_names_the_controllers_outage_first_and_once(browser, demo_url):
    with visit(browser, demo_url) as page:
        findings = page.request.get(f"{demo_url}api/v1/findings").json()["findings"]
        kinds = {finding["title"]: finding["kind"] for finding in findings}
        listed = [kinds[title] for title in page.locator("#verdict li a").all_inner_texts()]
    outage = {"credential_endpoint_down", "controller_no_leader", "agent_missing"}
    assert outage <= set(kinds.values())
    assert [kind for kind in listed if kind in outage] == listed[:1] == ["credential_endpoint_down"]
    assert {"nodeclass_latched", "replacement_loop", "leaked_instances"} <= set(listed)


def test_the_timelines_times_stand_clear_of_its_text(browser, demo_url):
    with visit(browser, f"{demo_url}timeline") as page:
        time, text = (page.locator(f"#entries li {part}").first.bounding_box() for part in ("time", "p"))
        assert text["x"] - time["x"] - time["width"] >= 12


def test_one_switch_removes_the_page_and_the_json(shared_cluster):
    with Exporter(shared_cluster.kubeconfig(), "--web.disable-status") as exporter:
        assert [exporter.get(path)[0] for path in ("/", "/api/v1/findings", "/metrics")] == [404, 404, 200]


def test_it_shows_findings_worst_first_and_all_that_surrounds_them(browser, eventful):
    with showing(browser, eventful) as page:
        assert page.title().startswith("Trouble: 5 incidents (3 critical, 2 warning)")
        severities = page.locator("article .badge").all_inner_texts()
        assert severities == sorted(severities, key=["critical", "warning", "info"].index)
        first, text = eventful.findings[eventful.incidents[0].causes[0]], page.inner_text("#finding-1")
        assert all(each in text for each in (first.title, *first.evidence, first.advice, *first.commands))
        assert "the connection broke" in page.inner_text("#unseen")
        assert "connect_timeout after 5 s" in page.inner_text("#sources")
        assert "down events" in page.inner_text("#sources")
        assert " ".join(page.inner_text("#pools tr:has-text('web')").split()) == "web warning web 2 0 1 0 1 0"
        page.click("#ended summary")
        steps = page.locator("#ended details[open] .timeline li").all_inner_texts()
        assert [" ".join(step.split()) for step in steps[1:3]] == ["launched +3s", "registered +30s"]
        assert eventful.ended_claims[0].instance in page.inner_text("#ended details[open]")


def test_one_click_selects_a_whole_command(browser, eventful):
    with showing(browser, eventful, viewport=PHONE) as page:
        page.click(".command")
        first = eventful.findings[eventful.incidents[0].causes[0]]
        assert page.evaluate("getSelection().toString()").strip() == first.commands[0]


def test_it_follows_the_colour_scheme(browser, eventful):
    def brightness(part):
        return page.evaluate(f"+getComputedStyle(document.body).{part}.match(/\\d+/)[0]")

    with showing(browser, eventful, color_scheme="light") as page:
        assert brightness("backgroundColor") > 200 > 50 > brightness("color")
        page.emulate_media(color_scheme="dark")
        assert brightness("color") > 200 > 50 > brightness("backgroundColor")


def test_cluster_text_stays_text_and_never_widens_the_page(browser, eventful):
    markup = "\"'><img src=x><script>document.title = 'run'</script>{{ 7 * 7 }}"
    with showing(browser, with_every_text(eventful, f"{markup}\u202e{'w' * 253}")) as page:
        page.evaluate(OPEN_ALL)
        assert page.locator("img, script").count() == 0
        assert "\u202e" not in page.content()
        for section in "verdict", "unseen", "findings", "pools", "sources", "ended":
            assert markup in page.inner_text(f"#{section}")
        for width in 360, 768, 1280:
            page.set_viewport_size({"width": width, "height": 740})
            assert overflow(page) == 0


@pytest.mark.parametrize(("scenario", "tone"), [(IrsaWithNoAgent, "info"), (MissingAgent, "critical")])
def test_a_failing_probe_is_red_only_where_that_is_trouble(scenario, tone):
    assert f'<span class="badge {tone}">failing</span>' in html_of(document_of(played(scenario)))


def test_it_is_green_only_while_everything_is_seen():
    world = played()
    assert '<section id="verdict" class="healthy">' in html_of(document_of(world))
    world.disconnect(Source.NODES)
    assert '<section id="verdict" class="unknown">' in html_of(document_of(world))


@pytest.mark.parametrize(("kind", "left_out"), [("Node", "4969 more with this cause"), ("NodePool", "4950 more")])
def test_5000_findings_make_a_small_page_that_says_what_it_left_out(eventful, kind, left_out):
    first = replace(eventful.findings[0], known_error="")
    findings = [replace(first, subject=Subject(kind, f"name-{number}")) for number in range(5000)]
    many = {"nodepools": eventful.nodepools[:1] * 500, "ended_claims": eventful.ended_claims[:1] * 200}
    html = html_of(replace(eventful, findings=findings, incidents=incidents_in(findings), **many))
    assert len(html) < 250_000
    for words in left_out, "400 more NodePools", "150 more that ended earlier":
        assert f"Not listed: {words}" in html


def test_jinja_is_not_loaded_until_the_page_is_opened():
    loaded = subprocess.check_output(
        [sys.executable, "-c", "import sys, exporter.cli.commands.serve; print(*sys.modules)"], text=True
    )
    assert {"exporter.outputs.page", "jinja2"} & set(loaded.split()) == {"exporter.outputs.page"}
