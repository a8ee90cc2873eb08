"""Serve WSGI on loopback, from the services' own Python: serve.py MODULE[:FACTORY] PORT."""

import gc
import importlib
import sys
from collections.abc import Callable


def with_a_deep_stack(application: Callable[..., object]) -> Callable[..., object]:
    """Wrap a WSGI application so that each request gets one large block of stack.

    CPython maps and unmaps a block of its stack whenever a call crosses the last one's end.

    Under SQLAlchemy's deep calls that takes a sixth of Neutron's time. A frame that is just over
    half a block makes Python take one large block for the request, and leaves the rest to it.
    """

    def serve(environ: object, start_response: object) -> object:
        return application(environ, start_response)

    serve.__code__ = serve.__code__.replace(co_stacksize=2**15)
    return serve


def main() -> None:
    module, port = sys.argv[1:]
    # The services parse the command line as their own.
    del sys.argv[1:]
    # Loading makes little garbage, and looking for it takes a good part of the time.
    gc.disable()
    name, _, factory = module.partition(":")
    loaded = importlib.import_module(name)
    application = getattr(loaded, factory)() if factory else loaded.application
    gc.freeze()
    # A request makes many objects that die with it. At Python's threshold, they would grow old.
    gc.set_threshold(50_000)
    gc.enable()
    server = importlib.import_module("cheroot.wsgi").Server(
        ("127.0.0.1", int(port)),
        with_a_deep_stack(application),
        numthreads=12,
        request_queue_size=128,
    )
    server.safe_start()


if __name__ == "__main__":
    main()
