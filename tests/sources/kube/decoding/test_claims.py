import pytest

from exporter.model.records import ClassRef
from exporter.sources.kube.decoding.claims import decode_claim
from tests.lab import objects
from tests.lab.objects import AMI, condition
from tests.sources.kube.decoding.samples import CLASS_OF, WITH_CLAIMS, T, read


@pytest.mark.parametrize("release", WITH_CLAIMS)
def test_a_claim_has_one_shape_in_every_release(release):
    built = objects.claim("a", "web", created=T, nodeclass="fast", drifted=("AMIDrift", T + 99), release=release)
    claim = read(decode_claim, built)
    assert (claim.pool, claim.class_ref) == ("web", ClassRef(*CLASS_OF[release], "fast"))
    assert (claim.launched, claim.registered, claim.initialized, claim.pending) == (T + 3, T + 30, T + 45, None)
    assert (claim.drifted.type, claim.drifted.reason, claim.drifted.since) == ("Drifted", "AMIDrift", T + 99)
    assert (claim.node_name, claim.instance_id) == ("a", objects.instance_id("a"))
    assert claim.ami == ("" if release == "0.30" else AMI)
    assert claim.labels["kubernetes.io/arch"] == "amd64"


@pytest.mark.parametrize("release", WITH_CLAIMS)
@pytest.mark.parametrize(
    ("step", "phase"), [("launched", "launch"), ("registered", "register"), ("initialized", "initialize")]
)
def test_a_step_is_pending_whether_it_is_false_or_unknown(release, step, phase):
    claim = read(decode_claim, objects.claim("a", reason="Because", release=release, **{step: None}))
    assert (claim.phase, claim.pending.type, claim.pending.reason) == (phase, step.title(), "Because")


def test_a_settled_claim_keeps_no_conditions_or_labels():
    claim = read(decode_claim, objects.claim("a", conditions=[condition("Drifted", False)]))
    assert (claim.conditions, claim.labels, claim.drifted) == ((), None, None)


@pytest.mark.parametrize(("lifetime", "expires"), [("720h", T + 720 * 3600), ("1h30m0s", T + 5400), ("Never", None)])
def test_expiry_counts_from_creation(lifetime, expires):
    assert read(decode_claim, objects.claim("a", created=T, expire_after=lifetime)).expires == expires


@pytest.mark.parametrize(("text", "at"), [(objects.timestamp(T), T), ("soon", None), ("0001-01-01T00:00:00Z", None)])
def test_a_bad_termination_annotation_does_not_lose_the_claim(text, at):
    built = objects.claim("a", annotations={"karpenter.sh/nodeclaim-termination-timestamp": text})
    assert read(decode_claim, built).force_deleted_at == at
