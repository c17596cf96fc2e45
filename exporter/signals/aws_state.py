"""The AMIs in use, whether EKS answers, and what the exporter asks of AWS."""

from collections import Counter as Counts

from exporter.model.health import Source
from exporter.signals.frame.findings import Finding, Kind, Severity, command, plural, span
from exporter.signals.frame.metrics import Counter, Gauge
from exporter.signals.frame.report import Report
from exporter.signals.frame.signal import Signal
from exporter.signals.frame.view import View

IMAGES = (Source.CLAIMS, Source.EC2_IMAGES)

AMI_AGE = Gauge("ami_age_seconds", "Age of an AMI that a node runs.", ("ami",), needs=IMAGES, capped=True)
AMI_DEPRECATED = Gauge(
    "ami_deprecated", "1 if an AMI that a node runs is deprecated.", ("ami",), needs=IMAGES, capped=True
)
EKS_SUCCESS = Gauge(
    "eks_describe_cluster_success",
    "1 if the latest DescribeCluster succeeded. Absent where the exporter's own credentials or permissions failed.",
)
EKS_DURATION = Gauge("eks_describe_cluster_duration_seconds", "How long that call took.", remembered=True)
CALLS_TOTAL = Counter("aws_calls_total", "Requests to AWS, retries included.", ("action", "result"), zeros=())
DEPRECATED = Kind(
    "ami_deprecated", "Nodes run a deprecated AMI", when="Information.", causes=("deprecated",), needs=IMAGES
)


class AwsState(Signal):
    def report(self, view: View, out: Report) -> None:
        aws = self.store.aws
        for labels, count in aws.calls.items():
            out.set(CALLS_TOTAL, count, *labels)
        if aws.cluster_call and aws.cluster_call.conclusive:
            out.set(EKS_SUCCESS, not aws.cluster_call.error)
            out.set(EKS_DURATION, aws.cluster_call.duration)
        if not aws.images:
            return
        in_use = Counts(
            claim.ami or (instance.ami if (instance := aws.instances.get(claim.instance_id)) else "")
            for claim in self.store.claims
        )
        for image in (aws.images[ami] for ami in sorted(in_use.keys() & aws.images.keys())):
            if image.created_at:
                out.set(AMI_AGE, view.age(image.created_at), image.id)
            deprecated = image.deprecated_at is not None and image.deprecated_at <= view.now
            out.set(AMI_DEPRECATED, deprecated, image.id)
            if deprecated:
                out.find(
                    Finding(
                        kind=DEPRECATED,
                        severity=Severity.INFO,
                        subject_kind="AMI",
                        subject=image.id,
                        since=image.deprecated_at,
                        cause="deprecated",
                        evidence=[
                            f"{image.name or image.id} was deprecated {span(view.age(image.deprecated_at))} ago "
                            f"and is on {plural(in_use[image.id], 'node')}."
                        ],
                        advice="Move the classes that select it to a newer AMI.",
                        commands=[command("aws ec2 describe-images --include-deprecated", f"--image-ids={image.id}")],
                    )
                )
