"""Every signal, in the order in which they report. A later one may build on an earlier one's findings."""

from exporter.signals.amis import Amis
from exporter.signals.aws_calls import AwsCalls
from exporter.signals.boots import Boots
from exporter.signals.class_changes import ClassChanges
from exporter.signals.classes import Classes
from exporter.signals.controller import Controller
from exporter.signals.demand import Demand
from exporter.signals.drift import Drift
from exporter.signals.drift_blockers import DriftBlockers
from exporter.signals.drift_waves import DriftWaves
from exporter.signals.identity import Identity
from exporter.signals.instances import Instances
from exporter.signals.launch_failures import LaunchFailures
from exporter.signals.launches import Launches
from exporter.signals.not_ready import NotReady
from exporter.signals.pools import Pools
from exporter.signals.probes import Probes
from exporter.signals.ready_losses import ReadyLosses
from exporter.signals.repair import Repair
from exporter.signals.sources import Sources
from exporter.signals.terminating import Terminating
from exporter.signals.terminations import Terminations
from exporter.signals.unused_nodes import UnusedNodes

SIGNALS = (
    Boots,
    Launches,
    LaunchFailures,
    NotReady,
    ReadyLosses,
    Repair,
    Terminating,
    Terminations,
    UnusedNodes,
    Drift,
    DriftWaves,
    DriftBlockers,
    Classes,
    ClassChanges,
    Pools,
    Demand,
    Controller,
    Identity,
    Probes,
    Instances,
    Amis,
    AwsCalls,
    Sources,
)
PROBE_SIGNALS = (Probes, Sources)
