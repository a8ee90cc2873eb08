"""Serve WSGI on loopback, from the services' own Python: serve.py MODULE[:FACTORY] PORT."""

import gc
import importlib
import sys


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
    gc.enable()
    server = importlib.import_module("cheroot.wsgi").Server(
        ("127.0.0.1", int(port)), application, numthreads=12, request_queue_size=128
    )
    server.safe_start()


if __name__ == "__main__":
    main()
