"""The update goes wrong only beside another writer of the same port."""

import threading
import time

from .port_update import Port, Update, on_mac_change

WINDOW_SECONDS = 2
_being_updated: dict[str, threading.Lock] = {}


@on_mac_change("another_writer")
def concurrent_write_lost(update: Update) -> Port:
    """The update writes back the name that it read, over one that was stored meanwhile."""
    time.sleep(WINDOW_SECONDS)
    if update.plugin.get_port(update.context, update.old["id"])["name"] != update.old["name"]:
        return update.also({"name": update.old["name"]})
    return dict(update.proceed())


@on_mac_change("two_macs_at_once")
def second_writer_refused(update: Update) -> Port:
    """An update is refused while another of the same port is under way."""
    lock = _being_updated.setdefault(update.old["id"], threading.Lock())
    if not lock.acquire(blocking=False):
        return update.refuse("the port is being updated")
    try:
        time.sleep(WINDOW_SECONDS)
        return dict(update.proceed())
    finally:
        lock.release()
