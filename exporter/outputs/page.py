"""The status page."""

import html

from exporter.outputs.document import Document

CONTENT_SECURITY_POLICY = "default-src 'none'"


def render(document: Document) -> str:
    return "".join(f"<p>{html.escape(finding.title)}</p>" for finding in document.findings)
