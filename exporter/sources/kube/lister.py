"""Lists chosen streams once, for the commands that need only a part of the cluster."""

from collections.abc import Collection, Iterable

from exporter.model.health import Source
from exporter.model.store import Store
from exporter.sources import streams
from exporter.sources.kube import once
from exporter.sources.kube.discovery import find_resources, note_absences, schema_has_conditions
from exporter.sources.kube.watch import Connection, Watch
from exporter.sources.streams import Stream


class Lister:
    def __init__(self, connection: Connection, store: Store) -> None:
        self._connection, self._store = connection, store
        self._standing = streams.standing(connection.settings)
        store.sought = connection.settings.sought

    def standing(self, *sources: Source) -> list[Stream]:
        return [stream for stream in self._standing if stream.source in sources]

    async def discover(self, group: str, kinds: Collection[str], *, with_schema: bool = False) -> list[Stream]:
        """The streams of the custom kinds that are served. Raises ApiError."""
        client, found = self._connection.client, []
        for resource in await find_resources(client, group, kinds):
            self._store.served_at[group, resource.kind] = resource.version
            found.append(
                streams.custom(resource, await schema_has_conditions(client, resource) if with_schema else None)
            )
        note_absences(self._store.health, group, kinds, [stream.resource.kind for stream in found])
        return found

    async def read(self, wanted: Iterable[Stream], labels: str = "", fields: str = "") -> str:
        """List the streams side by side, and return the first error, if any. The store's health has them all."""
        watches = [self._watch(stream.where(labels=labels, fields=fields)) for stream in wanted]
        await once.read_once(self._connection, watches)
        return next((watch.link.error for watch in watches if watch.link.error), "")

    def _watch(self, stream: Stream) -> Watch:
        watch = Watch.of(self._connection, self._store, stream)
        if stream.source in (Source.CLAIMS, Source.CLASSES):
            self._store.served[stream.resource.group, stream.resource.kind] = watch.link
        return watch
