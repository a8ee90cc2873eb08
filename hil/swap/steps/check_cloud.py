"""See what Ironic and Neutron have in the end."""

from hil.swap.probes import cloud
from hil.swap.step import Step

CHECK_CLOUD = Step(
    "check-cloud", cloud.read, lambda run: ["check that the cloud has the new MAC, and all else"]
)
