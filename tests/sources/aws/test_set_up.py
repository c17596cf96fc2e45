"""Settings and credentials. IMDS stays disabled and the dummy keys stay set: mocks stand in for both."""

import re
import threading

import pytest
from botocore.credentials import EnvProvider
from botocore.loaders import Loader
from botocore.regions import EndpointResolver
from botocore.utils import ContainerMetadataFetcher, IMDSRegionProvider, InstanceMetadataFetcher

from exporter.model.errors import UserError
from exporter.sources.aws import clients
from exporter.sources.aws.reads import READS
from exporter.sources.aws.settings import AwsSettings
from tests.lab.aws import SECRET
from tests.sources.aws.scene import Action, Scene

ROLE = "arn:aws:iam::123456789012:role/exporter"
ACTIONS = {action for read in READS for action in read.actions}


@pytest.fixture
def profile(aws, monkeypatch, tmp_path):
    path = tmp_path / "config"
    monkeypatch.setenv("AWS_CONFIG_FILE", str(path))
    return lambda **keys: path.write_text("[default]\n" + "".join(f"{k} = {v}\n" for k, v in keys.items()))


@pytest.fixture
def imds_requests(aws, monkeypatch):
    """Hides the keys in the environment, so that the rest of the chain is tried, and answers for IMDS."""
    requests = []

    def role_credentials(_):
        requests.append("credentials")
        keys = {"access_key": "node-key", "secret_key": "testing", "token": "testing"}
        return {"role_name": "node", "expiry_time": "2999-01-01T00:00:00Z", **keys}

    monkeypatch.setattr(EnvProvider, "load", lambda _: None)
    monkeypatch.setattr(InstanceMetadataFetcher, "retrieve_iam_role_credentials", role_credentials)
    monkeypatch.setattr(IMDSRegionProvider, "provide", lambda _: requests.append("region"))
    return requests


@pytest.mark.parametrize("name", ["", "prod*", "prod\n", "arn:aws:eks:us-east-1:1:cluster/prod", "x" * 101])
def test_a_bad_cluster_name_is_refused(aws, name):
    with pytest.raises(UserError, match=re.escape(f"--aws.cluster-name {name!r}")):
        Scene(name)


def test_a_bad_or_missing_region_is_refused(aws, monkeypatch):
    with pytest.raises(UserError, match="'us-east-1a'"):
        Scene(region="us-east-1a")
    monkeypatch.delenv("AWS_REGION")
    with pytest.raises(UserError, match="AWS_REGION"):
        Scene()


async def test_the_region_comes_from_flag_then_variables_then_profile(aws, profile, monkeypatch):
    async def region(**settings):
        await Scene(**settings).poll()
        return aws.calls[-1].signature.split("/")[2]

    profile(region="eu-west-3")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-2")
    assert await region(region="us-gov-west-1") == "us-gov-west-1"
    assert await region() == "us-east-1"
    monkeypatch.delenv("AWS_REGION")
    assert await region() == "eu-west-2"
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    assert await region() == "eu-west-3"


async def test_a_bad_profile_is_reported_by_the_poll(profile, monkeypatch):
    profile(output="json")
    monkeypatch.delenv("AWS_REGION")
    scene = Scene()
    await scene.poll()
    assert "AWS_REGION" in scene.errors["ec2"]
    monkeypatch.setenv("AWS_PROFILE", "typo")
    await scene.poll()
    assert "typo" in scene.errors["ec2"]


@pytest.mark.parametrize(
    "keys", [{}, {"role_arn": ROLE, "credential_source": "Ec2InstanceMetadata"}], ids=["chain", "role source"]
)
async def test_imds_is_asked_only_when_allowed(aws, profile, imds_requests, keys):
    profile(defaults_mode="auto", **keys)
    scene = Scene()
    await scene.poll()
    assert "ec2" in scene.errors
    assert not scene.account.cluster_call.conclusive
    assert (imds_requests, aws.calls, scene.account.calls.total()) == ([], [], 0)

    await Scene(allow_imds=True).poll()
    assert set(imds_requests) == {"credentials"}
    assert "node-key" in aws.calls[0].signature


async def test_missing_and_rejected_keys_are_looked_for_again(aws, profile, imds_requests):
    scene = Scene()
    await scene.poll()
    assert "--aws.allow-imds" in scene.errors["ec2"]

    profile(aws_access_key_id="first-key", aws_secret_access_key="testing")
    aws.fail(Action.INSTANCES, "reject", times=1)
    await scene.poll()
    assert list(scene.errors) == ["ec2"]
    assert "AuthFailure" in scene.errors["ec2"]

    profile(aws_access_key_id="second-key", aws_secret_access_key="testing")
    await scene.poll()
    assert scene.errors == {}
    assert "second-key" in aws.calls[-1].signature


async def test_a_credential_endpoint_s_answer_is_not_repeated(aws, imds_requests, monkeypatch, caplog):
    monkeypatch.setattr(ContainerMetadataFetcher, "SLEEP_TIME", 0)
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{aws.url}/v1/credentials")
    caplog.set_level("DEBUG")
    scene = Scene()
    await scene.poll()
    assert re.search("container-role.*400", scene.errors["ec2"])
    assert SECRET not in caplog.text


async def test_a_refusal_by_sts_is_named(aws, imds_requests, monkeypatch, tmp_path):
    (tmp_path / "token").write_text("testing")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "token"))
    monkeypatch.setenv("AWS_ROLE_ARN", ROLE)
    scene = Scene()
    await scene.poll()
    assert "AssumeRoleWithWebIdentity" in scene.errors["ec2"]
    assert {call.action for call in aws.calls} == {"sts:AssumeRoleWithWebIdentity"}


async def test_hanging_credentials_hold_one_thread_and_are_used_when_they_come(aws, monkeypatch):
    release, looks, load = threading.Event(), [], EnvProvider.load

    def slow_load(provider):
        looks.append(provider)
        release.wait()
        return load(provider)

    monkeypatch.setattr(EnvProvider, "load", slow_load)
    scene = Scene(timeout=0.2)
    try:
        for _ in range(3):
            await scene.poll()
        assert "0.2s" in scene.errors["ec2"]
        assert not scene.account.cluster_call.conclusive
    finally:
        release.set()
    while scene.errors:
        await scene.poll()
    assert len(looks) == 1


@pytest.mark.parametrize("region", ["us-east-1", "eu-central-2", "cn-north-1", "us-gov-west-1", "eusc-de-east-1"])
@pytest.mark.parametrize("fips", [False, True])
def test_the_trimmed_list_of_endpoints_gives_what_the_whole_list_does(aws, region, fips):
    """It only looks addresses up, and sends nothing."""
    trimmed = clients._session(AwsSettings(cluster_name="prod"), ACTIONS).get_component("data_loader")
    resolvers = [EndpointResolver(loader.load_data("endpoints")) for loader in (trimmed, Loader())]
    for service in {action.partition(":")[0] for action in ACTIONS} | set(clients.CREDENTIAL_SERVICES):
        ours, whole = (each.construct_endpoint(service, region, use_fips_endpoint=fips) for each in resolvers)
        assert ours == whole
        assert ours["hostname"]
    assert resolvers[0].get_service_endpoints_data("s3") is None
