"""intercepted.py MOMENT kill|pause ARGUMENTS: the real command, stopped at an exact moment.

The moments are "before STEP" (journalled, not begun), "after STEP" (done, not yet journalled)
and "before METHOD" or "after METHOD" of the cloud. A pause lasts until standard input closes.
"""

import os
import signal
import sys

from hil.swap.run import Run
from mac_update_tempest.cli.main import main
from mac_update_tempest.cloud import OpenStack

moment, reaction, *arguments = sys.argv[1:]
waiting_for = {moment}


def reach(name):
    if name in waiting_for:
        waiting_for.clear()
        if reaction == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        print("paused", file=sys.stderr, flush=True)
        sys.stdin.read()


def watch_steps(step):
    def watched_step(run, name, action):
        def watched_action(run):
            reach(f"before {name}")
            note = action(run)
            reach(f"after {name}")
            return note

        step(run, name, watched_action)

    return watched_step


def watch_request(request):
    def watched(*args):
        reach(f"before {request.__name__}")
        request(*args)
        reach(f"after {request.__name__}")

    return watched


Run.step = watch_steps(Run.step)
OpenStack.set_mark = watch_request(OpenStack.set_mark)
OpenStack.update_port = watch_request(OpenStack.update_port)
OpenStack.set_nic_mac = watch_request(OpenStack.set_nic_mac)
OpenStack.set_power = watch_request(OpenStack.set_power)
sys.exit(main(arguments))
