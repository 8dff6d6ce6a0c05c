"""Cloud instances: their prices, and whether a machine can be the one that it is said to be."""

import re
from collections.abc import Sequence
from functools import cache

from pydantic import BaseModel

from dawnbench.config import groups
from dawnbench.config.settings import Settings
from dawnbench.results.schema import GpuRecord, Price, System
from dawnbench.system import UserError, validated

# The kernel and the hypervisor keep some of an instance's memory.
LEAST_MEMORY, MOST_MEMORY = 0.85, 1.02


class Instance(BaseModel, extra="forbid", frozen=True):
    """A file of conf/instance."""

    gpu: str | None
    gpu_count: int
    vcpus: int | None = None
    memory_gib: float | None = None
    cpu_maker: str | None = None
    price: Price


@cache
def find(name: str) -> Instance:
    problem = f"conf/instance/{name}.yaml is not an instance."
    return validated(Instance, groups.read("instance", name), problem)


def price(instance: str | None, settings: Settings) -> Price | None:
    listed = find(instance).price if instance else None
    if settings.price_per_hour is None:
        if settings.price_source or settings.price_date:
            raise UserError("price_source and price_date need a price_per_hour.")
        return listed
    return Price(
        usd_per_hour=settings.price_per_hour,
        source=settings.price_source,
        as_of=settings.price_date,
    )


def cost_unranked_because(system: System) -> str | None:
    """Costs rank only at the listed price of an instance whose hardware the machine has."""
    why = why_own_price(system)
    return why and f"the price is the submitter's own: {why}"


def why_own_price(system: System) -> str | None:
    if not (name := system.instance):
        return "it names no instance"
    try:
        instance = find(name)
    except UserError:
        return f"conf/instance has no {name}"
    if system.price != instance.price:
        return f"conf/instance has another for {name}"
    if not (instance.vcpus and instance.memory_gib and instance.cpu_maker):
        return f"conf/instance/{name}.yaml lacks vcpus, memory_gib or cpu_maker"
    vcpus, gib = system.vcpus or system.cores, (system.memory_bytes or 0) / 2**30
    if (
        vcpus == instance.vcpus
        and LEAST_MEMORY <= gib / instance.memory_gib <= MOST_MEMORY
        and instance.cpu_maker.lower() in (system.cpu or "").lower()
    ):
        return mismatch(name, system.gpus)
    return (
        f"{name} has {instance.vcpus} {instance.cpu_maker} vCPUs and {instance.memory_gib:g} GiB, "
        f"but the machine has {vcpus} of {system.cpu} and {gib:.0f} GiB"
    )


def mismatch(name: str, gpus: Sequence[GpuRecord]) -> str | None:
    """Why a machine with these GPUs is not the named instance, if it is not."""
    instance = find(name)
    if len(gpus) == instance.gpu_count and all(
        re.search(rf"\b{instance.gpu}\b", gpu.name) for gpu in gpus
    ):
        return None
    has = f"{instance.gpu_count} x {instance.gpu}" if instance.gpu_count else "no GPU"
    seen = f"{len(gpus)} x {gpus[0].name}" if gpus else "none"
    return f"the instance {name} has {has}, but the machine has {seen}"
