"""Puts the server together, and runs it until a signal has drained it."""

import asyncio
import contextlib
import gc
import json
import logging
import resource
import signal
import socket
import sys

import uvicorn

from .._errors import BadInputError
from .garbage import collect_when_quiet
from .http.access import KeyHolders, LocalPrograms, is_loopback
from .http.application import Application
from .http.connections import Connection
from .inference.endpoints import InferenceEndpoints
from .models.served import Models, ServedModel
from .monitoring import MonitoringEndpoints
from .offload import Offload
from .openai.endpoints import OpenAiEndpoints
from .options import KEY_VARIABLE, Options

# The event loop gives up the GIL at each system call, and waits this long to get it back from a
# thread that runs Python. The default is five times as much.
_SWITCH_SECONDS = 0.001
_BACKLOG = 1024
_SPARE_FILES = 256


def _bind(options: Options, has_key: bool) -> socket.socket:
    """Before any model is loaded, since that takes a while and this may fail."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            options.host, options.port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )[0]
        if not (has_key or is_loopback(str(address[0]))):
            raise BadInputError(
                f"--host {options.host} is open to other machines, and so needs a key; set "
                f"{KEY_VARIABLE}, or give --api-key-file"
            )
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise BadInputError(f"cannot listen on {options.host}:{options.port}: {error}") from None
    return listener


def _allow_connections(count: int) -> None:
    """asyncio accepts a whole backlog before any connection can make room."""
    needed = count + _BACKLOG + _SPARE_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(needed, hard)), hard))
    Connection.most = min(count, max(hard - _SPARE_FILES, hard // 2))


def _configure(application: Application, options: Options) -> uvicorn.Config:
    config = uvicorn.Config(
        application,
        http=Connection,
        ws="none",
        lifespan="off",
        interface="asgi3",
        backlog=_BACKLOG,
        proxy_headers=False,
        server_header=False,
        log_config=None,
        log_level=logging.ERROR,  # Below that, any client could fill the log.
        access_log=False,
        ssl_certfile=options.tls_cert,
        ssl_keyfile=options.tls_key,
        timeout_keep_alive=options.client_timeout,  # type: ignore[arg-type]
        timeout_graceful_shutdown=options.drain_timeout,  # type: ignore[arg-type]
    )
    try:
        config.load()
    except OSError as error:
        raise BadInputError(
            f"cannot use {options.tls_cert} and {options.tls_key}: {error}"
        ) from None
    return config


def _announce(listener: socket.socket, models: Models, options: Options) -> None:
    host, port = listener.getsockname()[:2]
    scheme = "https" if options.tls_cert else "http"
    url = f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"
    if options.json:
        print(json.dumps({"url": url, "models": list(models)}), flush=True)
        return
    lines = [f"  {name} {model.loaded.describe()}" for name, model in models.items()]
    print(f"Serving at {url}", *lines, sep="\n", flush=True)


async def _run(server: uvicorn.Server, listener: socket.socket, models: Models) -> None:
    collector = asyncio.create_task(collect_when_quiet(server.server_state.connections))
    await server.serve([listener])
    collector.cancel()
    for request in server.server_state.tasks:  # Those that a second Ctrl-C has not waited for.
        request.cancel()
    for model in models.values():
        await model.close()


def serve(options: Options) -> None:
    logging.basicConfig(format="ingot: %(message)s")
    logging.getLogger("ingot").setLevel(logging.INFO)
    key = options.read_key()
    listener = _bind(options, key is not None)
    _allow_connections(options.max_connections)
    models, offload = Models(), Offload()
    routes = [
        *OpenAiEndpoints(models, offload).routes(),
        *MonitoringEndpoints(models).routes(),
        *InferenceEndpoints(models, offload, options).routes(),
    ]
    access = LocalPrograms(options.host) if key is None else KeyHolders(key)
    server = uvicorn.Server(_configure(Application(routes, access, options, offload), options))

    for bundle in options.bundles:
        models[bundle.stem] = ServedModel(bundle, options)
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.collect()
    gc.freeze()  # Later collections pass over all that exists by now.
    # uvicorn raises the signal again after the drain, which would end the process with it.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    try:
        listener.listen(_BACKLOG)
    except OSError as error:
        raise BadInputError(f"cannot listen on {options.host}:{options.port}: {error}") from None
    _announce(listener, models, options)
    with contextlib.closing(offload):
        asyncio.run(_run(server, listener, models))
