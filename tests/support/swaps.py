"""Small helpers for the swap's unit tests."""

from hil.swap import technician
from hil.swap.run_folder import Outline


def check(record, name):
    return next(check for check in record.checks if check.name == name)


def when_step_begins(runner, step, action):
    once = [action]
    runner.say = lambda message: message == step and once and once.pop()()


def confirm(directory, *macs, serial=None):
    technician.confirm(directory, technician.read_label(Outline.load(directory), macs, serial))


def technician_works(world, last_run, fits, says=None, meanwhile=lambda: None):
    """Four hours after the request, the card is in and the technician answers."""

    def answer():
        if "shut down" in world.changes and technician.pending_request(last_run()):
            world.clock.now += 4 * 3600
            world.card = list(fits)
            meanwhile()
            confirm(last_run(), *(says or fits))

    world.clock.on_sleep = answer
