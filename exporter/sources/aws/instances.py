"""The cluster's Karpenter instances, out of DescribeInstances pages.

botocore would build a page's whole tree and then convert every field of it. Reading the XML as a stream holds
a few instances at a time and lets the event loop run in between; docs/performance.md has the figures.
"""

import sys
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser

from exporter.model.aws import Instance

PAGE_SIZE = 500  # some 5 MB of XML
CHUNK = 1 << 15  # bytes, a few instances
_AUTO_MODE_POOL_TAG = "eks:kubernetes-node-pool-name"
_POOL_TAGS = ("karpenter.sh/nodepool", "karpenter.sh/provisioner-name", _AUTO_MODE_POOL_TAG)
# These fields are cut out before parsing. They are half of a page or more: an instance has an address for each pod.
_UNREAD = (b"ipv6AddressesSet", b"blockDeviceMapping")
_ONLY_COUNTED = b"privateIpAddressesSet"
PREFIX_SIZE = 16  # addresses in the /28 that the VPC CNI takes under prefix delegation
_NODE_GROUP_TAGS = ("eks:nodegroup-name", "aws:autoscaling:groupName")


def request(cluster: str) -> dict[str, Any]:
    return {
        "Filters": [
            {"Name": f"tag:{_owner_tag(cluster)}", "Values": ["owned"]},
            {"Name": "tag-key", "Values": list(_POOL_TAGS)},
        ],
        "IncludeManagedResources": True,  # an account can hide Auto Mode's instances otherwise
        "MaxResults": PAGE_SIZE,
    }


def read_page(body: bytes, cluster: str) -> dict[str, Any]:
    builder, instances = TreeBuilder(), list[Instance | None]()
    tree = builder.start("tree", {})  # the page grows inside this, where it can be read before it is whole
    parser = XMLParser(target=builder)
    for chunk in _trimmed_chunks(body):
        parser.feed(chunk)
        instances += (_instance(each, cluster) for each in _take_instances(tree, ended=False))
        time.sleep(0)  # hands over the GIL, for which a scrape would else wait 5 ms after each system call
    parser.close()
    instances += (_instance(each, cluster) for each in _take_instances(tree, ended=True))
    if not tree[0].tag.endswith("DescribeInstancesResponse"):
        raise ValueError("not a list of instances")  # which must not pass for an empty one
    return {"Instances": list(filter(None, instances)), "NextToken": _Fields(tree[0]).text("nextToken")}


def _trimmed_chunks(body: bytes) -> Iterator[bytes]:
    """Each begins at an instance's id, so that no field to be cut out lies in two."""
    start = 0
    while start < len(body):
        end = body.find(b"<instanceId>", start + CHUNK)
        chunk = body[start : end if end >= 0 else None]
        start += len(chunk)
        for tag in _UNREAD:
            chunk = _without(tag, chunk)
        yield _without(
            _ONLY_COUNTED, chunk, lambda cut: b"<addresses>%d</addresses>" % cut.count(b"<privateIpAddress>")
        )


def _take_instances(tree: Element, ended: bool) -> Iterator["_Fields"]:
    """Removes and yields the complete instances. Until the page has ended, the last one may be incomplete."""
    for reservations in tree.iterfind("*/{*}reservationSet"):
        for reservation in reservations:
            for group in reservation.findall(_namespace(reservation) + "instancesSet"):
                whole = slice(None if ended or reservation is not reservations[-1] else -1)
                yield from map(_Fields, group[whole])
                del group[whole]
        del reservations[:-1]


def _namespace(element: Element) -> str:
    return element.tag[: element.tag.find("}") + 1]


def _without(tag: bytes, body: bytes, summary: Callable[[bytes], bytes] = lambda _: b"") -> bytes:
    """Replaces each such element by its summary. A truncated page stays malformed, so the parser refuses it."""
    head, *rest = body.split(b"<%b>" % tag)
    parts = (part.partition(b"</%b>" % tag) for part in rest)
    return b"".join([head, *(summary(cut) + after for cut, _, after in parts)])


class _Fields:
    """An element's children by name, whatever the namespace."""

    def __init__(self, element: Element) -> None:
        self._element = element
        self._namespace = _namespace(element)

    def text(self, *path: str) -> str:
        element = self._element
        for name in path:
            if (child := element.find(self._namespace + name)) is None:
                return ""
            element = child
        return element.text or ""

    def shared_text(self, *path: str) -> str:
        """For a value that many instances have in common."""
        return sys.intern(self.text(*path))

    def values(self, name: str, field: str) -> list[str]:
        """One field of each item of a list."""
        field = self._namespace + field
        return [item.findtext(field, "") for group in self._element.findall(self._namespace + name) for item in group]

    def items(self, name: str) -> Iterator["_Fields"]:
        for group in self._element.findall(self._namespace + name):
            yield from map(_Fields, group)


def _instance(fields: _Fields, cluster: str) -> Instance | None:
    tags = dict(zip(fields.values("tagSet", "key"), fields.values("tagSet", "value"), strict=True))
    pool = _pool(tags, cluster)
    if pool is None:
        return None
    return Instance(
        id=fields.text("instanceId"),
        pool=sys.intern(pool),
        state=fields.shared_text("instanceState", "name"),
        launched_at=_first_launch(fields),
        instance_type=fields.shared_text("instanceType"),
        ami=fields.shared_text("imageId"),
        subnet=fields.shared_text("subnetId"),
        addresses=_addresses(fields),
        security_groups=_shared(frozenset(fields.values("groupSet", "groupId"))),
        profile=sys.intern(fields.text("iamInstanceProfile", "arn").rpartition("/")[2]),
        public_address=fields.text("ipAddress"),
        metadata_disabled=fields.text("metadataOptions", "httpEndpoint") == "disabled",
        reason_code=fields.shared_text("stateReason", "code"),
        reason_message=fields.shared_text("stateReason", "message"),
        managed=fields.text("operator", "managed") == "true" or _AUTO_MODE_POOL_TAG in tags,
    )


def _pool(tags: dict[str, str], cluster: str) -> str | None:
    """None unless this cluster's Karpenter launched the instance. People copy its tags to node groups."""
    if tags.get(_owner_tag(cluster)) != "owned" or tags.get("eks:eks-cluster-name", cluster) != cluster:
        return None
    if any(tag in tags for tag in _NODE_GROUP_TAGS):
        return None
    return next((tags[tag] for tag in _POOL_TAGS if tag in tags), None)


def _first_launch(fields: _Fields) -> float:
    # launchTime moves with every start. The primary interface stays attached from the first.
    times = [fields.text("launchTime")] + [
        interface.text("attachment", "attachTime")
        for interface in fields.items("networkInterfaceSet")
        if interface.text("attachment", "deviceIndex") == "0"
    ]
    return min(datetime.fromisoformat(each).timestamp() for each in times if each)


def _addresses(fields: _Fields) -> int:
    """Under the VPC CNI's custom networking, the pods' interfaces are in another subnet, and do not count."""
    return sum(
        int(interface.text("addresses") or 1) + PREFIX_SIZE * len(list(interface.items("ipv4PrefixSet")))
        for interface in fields.items("networkInterfaceSet")
        if interface.text("subnetId") == fields.text("subnetId")
    )


def _owner_tag(cluster: str) -> str:
    return f"kubernetes.io/cluster/{cluster}"


@lru_cache(maxsize=256)
def _shared(groups: frozenset[str]) -> frozenset[str]:
    """Lets instances with the same groups share one set, to save memory."""
    return groups
