"""What Karpenter's log has said, folded into bounded room. The order in which lines come makes no difference."""

from bisect import bisect_right
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

from exporter.knowledge.recognition import NOISE, UNKNOWN, Recognition
from exporter.model.records import Value

MAX_GROUPS = 300
MAX_OBJECTS = 40  # of one group
MAX_SPANS = 24  # of one group
MAX_STORIES = 5000
MAX_FOLLOWED_STORIES = 2000  # in `serve`, whose timeline has the older ones
MAX_POOLS = 2000
MAX_CONTROLLERS = 60  # Karpenter 1.14 has 50
OTHER = "other"
SAME_SPAN = 60
LONGEST_RETRY = 1200  # controller-runtime backs off to 1,000 s, so an error that is silent for longer has stopped


class LoggedError(Value, frozen=True):
    recognition: Recognition
    excerpt: str  # without secrets
    action: str = ""  # the call that AWS denied or throttled, such as `ec2:CreateFleet`
    shape: str = ""  # the text without what varies, where no row says what failed


class LogLine(Value, frozen=True):
    """All that is kept of one line. Most have only a time."""

    at: float | None
    controller: str = ""
    failed: bool = False  # whether its level is ERROR or worse
    pasted: bool = False  # whether it comes from other text than Karpenter's log
    error: LoggedError | None = None
    step: str = ""  # a cause of the topic `history`
    reason: str = ""  # for a disruption, a cause of the topic `disruption`; else Karpenter's word for a drift or notice
    machines: tuple[tuple[str, str], ...] = ()  # names of a NodeClaim and its Node, of which one may be empty
    pool: str = ""
    nodeclass: str = ""
    pod: str = ""  # with its namespace
    provider_id: str = ""
    instance_type: str = ""
    zone: str = ""
    capacity_type: str = ""


@dataclass(slots=True)
class Span:
    first: float
    last: float
    count: int


class Run(NamedTuple):
    """An error's latest repeats, back to the last silence that no retry explains."""

    first: float | None  # None where no line had a time
    last: float | None
    times: int
    longest_pause: float  # between its last few repeats


@dataclass(slots=True, eq=False)
class ErrorGroup:
    """One controller's repeats of one error, for one NodePool, NodeClass or workload."""

    error: LoggedError  # the latest
    controller: str
    pool: str
    nodeclass: str
    pasted: bool
    # By kind and name, the latest last: when each was first and last named, where the lines have times.
    objects: dict[tuple[str, str], tuple[float, float] | None] = field(default_factory=dict)
    spans: list[Span] = field(default_factory=list)  # in order of time
    untimed: int = 0

    @property
    def run(self) -> Run:
        if not self.spans:
            return Run(None, None, self.untimed, 0)
        start, pauses = len(self.spans) - 1, list[float]()
        while start and (pause := self.spans[start].first - self.spans[start - 1].last) <= LONGEST_RETRY:
            pauses.append(pause)
            start -= 1
        times = self.untimed + sum(span.count for span in self.spans[start:])
        return Run(self.spans[start].first, self.spans[-1].last, times, max(pauses[:3], default=0))

    def add(self, line: LogLine, error: LoggedError) -> None:
        if line.at is None:
            self.untimed += 1
        else:
            if not self.spans or line.at >= self.spans[-1].last:
                self.error = error
            self._add_time(line.at)
        for claim, node in line.machines:
            self._name("NodeClaim", claim, line.at)
            self._name("Node", node, line.at)
        self._name("Pod", line.pod, line.at)

    def _name(self, kind: str, name: str, at: float | None) -> None:
        if name:
            times = [*(self.objects.get((kind, name)) or ()), *([at] if at else ())]
            self.objects[kind, name] = (min(times), max(times)) if times else None
            if len(self.objects) > MAX_OBJECTS:
                del self.objects[next(iter(self.objects))]

    def _add_time(self, at: float) -> None:
        spans = self.spans
        if spans and spans[-1].first <= at <= spans[-1].last + SAME_SPAN:
            spans[-1].last = max(at, spans[-1].last)
            spans[-1].count += 1
            return
        index = bisect_right(spans, at, key=lambda span: span.first)
        spans.insert(index, Span(at, at, 1))
        self._join(index, SAME_SPAN)
        self._join(index - 1, SAME_SPAN)
        if len(spans) > MAX_SPANS and not self._join(0, LONGEST_RETRY):
            del spans[0]

    def _join(self, index: int, within: float) -> bool:
        """Merge a span with the next one, if they are near enough."""
        spans = self.spans
        if not 0 <= index < len(spans) - 1 or spans[index + 1].first - spans[index].last > within:
            return False
        later = spans.pop(index + 1)
        spans[index].last = max(spans[index].last, later.last)
        spans[index].count += later.count
        return True


@dataclass(slots=True, eq=False)
class Story:
    """What the log says of one NodeClaim, or of a Node in lines that name no NodeClaim."""

    claim: str
    node: str = ""
    pool: str = ""
    provider_id: str = ""
    instance_type: str = ""
    zone: str = ""
    capacity_type: str = ""
    steps: dict[str, float] = field(default_factory=dict)  # when each last happened
    disruption: str = ""  # why it was last chosen
    drift: str = ""  # Karpenter's reason for it, which is logged at debug level
    notice: str = ""  # the kind of interruption
    error: LoggedError | None = None  # of its launch


class Access(StrEnum):
    NONE = auto()  # no log was given or asked for
    SAVED = auto()
    LIVE = auto()
    DENIED = auto()
    UNREADABLE = auto()


class ControllerLog:
    def __init__(self) -> None:
        self.access = Access.NONE
        self.unreadable_since: float | None = None
        self.problem = ""  # why it is denied or unreadable
        self.lines = 0  # of Karpenter's log, without pasted text
        self.oldest: float | None = None
        self.newest: float | None = None
        self.groups: dict[Hashable, ErrorGroup] = {}
        self.stories = OrderedDict[tuple[str, str], Story]()  # by kind and name
        self.most_stories = MAX_STORIES
        self.last_launch: dict[str, float] = {}  # by NodePool
        self.errors = Counter[str]()  # lines at ERROR by controller, from `counting_since` on
        self.counting_since = 0.0
        self.cuts = Counter[str]()  # how often something was left out, by reason
        self.on_step: list[Callable[[Story, str], None]] = []

    def add(self, line: LogLine) -> None:
        at = line.at
        if not line.pasted:
            self.lines += 1
        if at is not None:
            if self.newest is None or at > self.newest:
                self.newest = at
            if self.oldest is None or at < self.oldest:
                self.oldest = at
        if line.failed and (at is None or at >= self.counting_since):
            known = line.controller in self.errors or len(self.errors) < MAX_CONTROLLERS
            self.errors[line.controller if known and line.controller else OTHER] += 1
        if line.error and line.error.recognition.cause != NOISE:
            self._add_error(line, line.error)
        if at is not None and (line.step or (line.error and line.error.recognition.cause == "launch")):
            for claim, node in line.machines:
                self._add_to_story(line, at, claim, node)

    def _add_error(self, line: LogLine, error: LoggedError) -> None:
        # The pods of one workload differ in the last part of their names.
        pool = "" if error.recognition.cause == "unsynced" else line.pool  # whichever controller notices says it
        scope = (pool, line.nodeclass, line.pod.rpartition("-")[0] or line.pod)
        key = (line.controller, line.pasted, id(error.recognition), error.action, error.shape, scope)
        if (group := self.groups.get(key)) is None:
            if len(self.groups) >= MAX_GROUPS:
                del self.groups[min(self.groups, key=lambda each: _worth(self.groups[each]))]
                self.cuts["too_many_errors"] += 1
            group = self.groups[key] = ErrorGroup(error, line.controller, pool, line.nodeclass, line.pasted)
        group.add(line, error)

    def _add_to_story(self, line: LogLine, at: float, claim: str, node: str) -> None:
        key = ("NodeClaim", claim) if claim else ("Node", node)
        if (story := self.stories.get(key)) is None:
            story = self.stories[key] = Story(claim)
            if len(self.stories) > self.most_stories:
                self.stories.popitem(last=False)
        self.stories.move_to_end(key)
        story.node = node or story.node
        story.pool = line.pool if line.step == "created" else story.pool or line.pool
        story.provider_id = line.provider_id or story.provider_id
        if not line.step:
            story.error = line.error
        elif at > story.steps.get(line.step, 0):
            story.steps[line.step] = at
            self._note_details(story, line, at)
            for listener in self.on_step:
                listener(story, line.step)

    def _note_details(self, story: Story, line: LogLine, at: float) -> None:
        if line.step == "disrupted":
            story.disruption = line.reason
        elif line.step == "drifted":
            story.drift = line.reason
        elif line.step == "interrupted":
            story.notice = line.reason
        elif line.step == "launched":
            story.instance_type, story.zone, story.capacity_type = line.instance_type, line.zone, line.capacity_type
            if line.pool in self.last_launch or len(self.last_launch) < MAX_POOLS:
                self.last_launch[line.pool] = max(at, self.last_launch.get(line.pool, 0))


def _worth(group: ErrorGroup) -> tuple[bool, float]:
    """Unknown errors and pods have no bound, so they make room first. Then the error that was last seen longest ago."""
    return group.error.recognition.cause not in (UNKNOWN, "scheduling"), group.spans[-1].last if group.spans else 0
