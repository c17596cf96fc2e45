import json
import random

import pytest

from exporter.sources.kube import framing
from exporter.sources.kube.framing import FramingError, Items, Lines

# Text and nested objects that look like the start of an item, or of the list.
DECOYS = {
    "text": '},{"metadata":{"name":"x"}}],"items":[{"metadata": \\" \n é🙂 ,{',
    "nested": [{"metadata": {}}, {"metadata": {"items": [{"metadata": 1}, {"metadata": 2}]}}] * 3,
}
ITEMS = [{"metadata": {"name": f"item-{number}"}, **(DECOYS if number % 3 else {})} for number in range(40)]
METADATA = {"resourceVersion": "7", "continue": "more"}


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


BODIES = {
    "built in": compact({"kind": "NodeList", "metadata": METADATA, "items": ITEMS}) + b"\n",
    "custom resource": compact({"apiVersion": "v1", "items": ITEMS, "kind": "List", "metadata": METADATA}),
    "indented": json.dumps({"metadata": METADATA, "items": ITEMS}, indent=2).encode(),
}


def splits(body):
    yield [body]
    yield [body[at : at + 1] for at in range(len(body))]
    for seed in range(30):
        cuts = sorted(random.Random(seed).sample(range(1, len(body)), 5 + 10 * seed))
        yield [body[start:end] for start, end in zip([0, *cuts], [*cuts, len(body)], strict=True)]


@pytest.mark.parametrize("batch", [1, 700, framing.BATCH])
@pytest.mark.parametrize("form", BODIES)
def test_a_list_gives_the_same_items_however_it_is_split(monkeypatch, form, batch):
    monkeypatch.setattr(framing, "BATCH", batch)
    for chunks in splits(BODIES[form]):
        items = Items()
        early = [item for chunk in chunks for item in items.feed(chunk)]
        rest, metadata = items.finish()
        assert [json.loads(bytes(item)) for item in early + rest] == ITEMS
        assert (metadata.version, metadata.next_page) == ("7", "more")


def test_a_large_list_is_given_out_as_it_arrives():
    item = {"metadata": {"name": "x" * 1000}}
    body, items = compact({"metadata": METADATA, "items": [item] * 5000}), Items()
    early = sum(len(items.feed(body[at : at + 65536])) for at in range(0, len(body), 65536))
    rest, _ = items.finish()
    assert early + len(rest) == 5000
    assert len(rest) * 1000 < 2 * framing.BATCH


@pytest.mark.parametrize("items", [[], None])
def test_a_list_may_be_empty(items):
    framer = Items()
    assert framer.feed(compact({"metadata": METADATA, "items": items})) == []
    assert framer.finish()[0] == []


def test_a_list_that_is_cut_short_anywhere_is_refused(monkeypatch):
    monkeypatch.setattr(framing, "BATCH", 1)
    body = compact({"metadata": METADATA, "items": ITEMS[:4]})
    for length in range(len(body)):
        items = Items()
        items.feed(body[:length])
        with pytest.raises(FramingError):
            items.finish()


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\n\n"])
def test_a_stream_gives_the_same_lines_however_it_is_split(ending):
    for chunks in splits(b"".join(compact(item) + ending for item in ITEMS) + b'{"unfinished":'):
        lines = Lines()
        assert [json.loads(line) for chunk in chunks for line in lines.feed(chunk)] == ITEMS


def test_a_line_without_end_is_refused():
    lines = Lines()
    assert lines.feed(b"x" * framing.MAX_OBJECT) == []
    with pytest.raises(FramingError):
        lines.feed(b"x")
