"""An HTTP model server that implements TensorFlow Serving's REST API."""

import logging
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, Self

from adagrow import _core, external
from adagrow._calls import set_fields
from adagrow._training import emit_warning
from adagrow.heads import Head
from adagrow.model import Members, PathLike, _make_load_options


class Server:
    """Serves a model on background threads, from construction until `stop` or the end of `with`.

    Args:
        path: A path that `adagrow.load` accepts, or a directory of numbered exports.
        port: The TCP port. By default 8501; 0 selects a free port.
        host: The address to listen on. By default the loopback address.
        name: The model's name in URLs.
        allowed_hosts: Additional host names to accept in a request's Host header.
        version_labels: A dict from label to export version. These versions stay loaded in addition
            to the latest.
        poll_seconds: The interval between checks for a newer model. 0 disables polling.
        connections: The maximum number of concurrently served connections.
        members: As for `adagrow.load`.
        head: As for `adagrow.load`.
        **options: As for `adagrow.load`.

    Attributes:
        port: The port that the server listens on.
        url: The model's URL. POST prediction requests to it with `:predict` appended.
    """

    def __init__(
        self,
        path: PathLike,
        port: int | None = None,
        *,
        host: str | None = None,
        name: str | None = None,
        allowed_hosts: Sequence[str] | None = None,
        version_labels: Mapping[str, int] | None = None,
        poll_seconds: float | None = None,
        connections: int | None = None,
        members: Members | None = None,
        head: Head | None = None,
        **options: Any,
    ) -> None:
        serve_options = set_fields(
            _core.ServeOptions(),
            port=port,
            host=host,
            name=name,
            allowed_hosts=allowed_hosts,
            version_labels=version_labels,
            poll_seconds=poll_seconds,
            connections=connections,
            log=logging.getLogger("adagrow").info,
        )
        for option in ("separator", "decimal_mark", "header_row"):
            if options.get(option) is not None:
                emit_warning(f"`{option}` has no effect, since a server reads no data files")
        native, layer_kind = _core.Server(), external.make_layer_kind(dict(members or {}))
        self.port, self.url = native.start(
            path, serve_options, layer_kind, _make_load_options(head, options)
        )
        self._stop = weakref.finalize(self, native.stop)

    def stop(self) -> None:
        """Waits for in-flight requests to finish, and closes the port."""
        self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
