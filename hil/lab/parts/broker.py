"""RabbitMQ, for Neutron's agents and for Nova."""

from hil.lab.definition import Part, Service, accepts
from hil.lab.paths import ETC, FILES, LAB

PORT = 5672
SERVER = "/usr/lib/rabbitmq/bin/rabbitmq-server"


def transport_url(address: str = "127.0.0.1") -> str:
    """The broker's URL, for a service's settings."""
    return f"rabbit://lab:@broker@@{address}:{PORT}/"


def await_queues(config: str, queues: str) -> str:
    """The command that waits until these queues have consumers.

    A call sent before its queue has a consumer is lost, and its sender waits long to retry.
    """
    return f"python {FILES}/await_queues.py {ETC}/{config}.conf {queues}"


BROKER = Part(
    services=(
        Service(
            "rabbitmq",
            SERVER,
            ready=accepts(PORT),
            env={
                "RABBITMQ_NODENAME": "rabbit@localhost",
                "RABBITMQ_CONF_ENV_FILE": "/dev/null",
                "RABBITMQ_CONFIG_FILE": f"{ETC}/rabbitmq.conf",
                "RABBITMQ_ENABLED_PLUGINS_FILE": f"{ETC}/rabbitmq-plugins",
                "RABBITMQ_MNESIA_BASE": "/run/rabbitmq",
                "RABBITMQ_LOG_BASE": f"{LAB}/log",
                # One scheduler, which does not spin while it waits.
                "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1:1 +sbwt none +sbwtdcpu none "
                "+sbwtdio none",
            },
        ),
    ),
    files={
        ETC / "rabbitmq.conf": "default_user = lab\ndefault_pass = @broker@\n"
        "log.console = true\nlog.file = false\n",
        ETC / "rabbitmq-plugins": "[].\n",
    },
    tools={SERVER: "rabbitmq-server"},
)
