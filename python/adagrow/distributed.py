"""AdaNet's placement strategies for distributed step-wise training."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReplicationStrategy:
    """Every worker trains every subnetwork, with asynchronous updates."""

    def _to_options(self) -> dict[str, object]:
        return {"replication": "async"}


@dataclass(frozen=True)
class RoundRobinStrategy:
    """Assigns subnetworks to workers round-robin.

    With k subnetworks, workers form groups of k + 1. In each group, one worker trains the mixture
    weights and each of the others trains one subnetwork.

    Attributes:
        drop_remainder: Whether each worker of an incomplete last group trains only one subnetwork.
        dedicate_parameter_servers: Whether each subnetwork has its own range of parameter servers.
    """

    drop_remainder: bool = False
    dedicate_parameter_servers: bool = True

    def _to_options(self) -> dict[str, object]:
        return {"replication": "round_robin", **vars(self)}
