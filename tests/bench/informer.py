"""The baseline: an exporter as it is usually written in Python, with informers on the official client's models.

Run as `informer.py KUBECONFIG PORT`.
"""

import functools
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from kubernetes import client, config, watch


def pod_lines(pod):
    labels = f'namespace="{pod.metadata.namespace}",pod="{pod.metadata.name}"'
    owner = pod.metadata.owner_references[0].kind if pod.metadata.owner_references else ""
    yield f'kube_pod_info{{{labels},node="{pod.spec.node_name or ""}",created_by_kind="{owner}"}} 1'
    yield f'kube_pod_status_phase{{{labels},phase="{pod.status.phase}"}} 1'


def node_lines(node):
    labels = f'node="{node.metadata.name}"'
    yield f'kube_node_info{{{labels},nodepool="{node.metadata.labels.get("karpenter.sh/nodepool", "")}"}} 1'
    for each in node.status.conditions:
        yield f'kube_node_status_condition{{{labels},condition="{each.type}",status="{each.status.lower()}"}} 1'


def custom_lines(obj):
    prefix, labels = f"kube_customresource_{obj['kind'].lower()}", f'name="{obj["metadata"]["name"]}"'
    yield f"{prefix}_info{{{labels}}} 1"
    for each in obj["status"]["conditions"]:
        yield f'{prefix}_condition{{{labels},type="{each["type"]}",status="{each["status"]}"}} 1'


def uid(obj):
    return obj["metadata"]["uid"] if isinstance(obj, dict) else obj.metadata.uid


def inform(cache, list_objects, *arguments):
    while True:
        listing = list_objects(*arguments, resource_version="0")
        if isinstance(listing, dict):
            items, version = listing["items"], listing["metadata"]["resourceVersion"]
        else:
            items, version = listing.items, listing.metadata.resource_version
        cache.clear()
        cache.update({uid(each): each for each in items})
        del listing, items
        for event in watch.Watch().stream(list_objects, *arguments, resource_version=version):
            if event["type"] == "DELETED":
                cache.pop(uid(event["object"]), None)
            else:
                cache[uid(event["object"])] = event["object"]


class Metrics(BaseHTTPRequestHandler):
    def __init__(self, caches, *arguments):
        self.caches = caches
        super().__init__(*arguments)

    def do_GET(self):
        caches = self.caches[:1] if self.path.endswith("resources=pods") else self.caches
        lines = (line for cache, render in caches for obj in list(cache.values()) for line in render(obj))
        body = "\n".join(["# The baseline", *lines, ""]).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def main(kubeconfig, port):
    config.load_kube_config(kubeconfig)
    core, list_custom = client.CoreV1Api(), client.CustomObjectsApi().list_cluster_custom_object
    caches = []
    for render, *source in (
        (pod_lines, core.list_pod_for_all_namespaces),
        (node_lines, core.list_node),
        (custom_lines, list_custom, "karpenter.sh", "v1", "nodeclaims"),
        (custom_lines, list_custom, "karpenter.k8s.aws", "v1", "ec2nodeclasses"),
    ):
        caches.append((cache := {}, render))
        threading.Thread(target=inform, args=(cache, *source), daemon=True).start()
    ThreadingHTTPServer(("127.0.0.1", int(port)), functools.partial(Metrics, caches)).serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
