"""Wait until message queues have consumers: await_queues.py CONFIG_FILE QUEUE...

It runs in the services' own Python, under the lab's limit for a step.
"""

import configparser
import sys
import time

import kombu


def consumed(connection: kombu.Connection, queue: str) -> bool:
    try:
        with connection.channel() as channel:
            return bool(channel.queue_declare(queue, passive=True).consumer_count)
    except connection.channel_errors:
        return False


def main() -> None:
    config = configparser.ConfigParser(interpolation=None)
    config.read(sys.argv[1])
    url = config["DEFAULT"]["transport_url"].replace("rabbit:", "amqp:", 1)
    with kombu.Connection(url) as connection:
        while not all(consumed(connection, queue) for queue in sys.argv[2:]):
            time.sleep(0.2)


if __name__ == "__main__":
    main()
