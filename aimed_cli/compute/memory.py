"""Amounts of memory: reading them, printing them, and finding what this process may use."""

import re
from functools import cache
from pathlib import Path

from aimed_cli.errors import AimedError

UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}

# Leaves room for the interpreter, the page cache and other programs.
SAFE_SHARE = 0.6

# A container's limit, under cgroups v2 and v1. The machine's free memory does not show it.
CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_LIMITS = (("", "memory.max"), ("memory", "memory.limit_in_bytes"))


def parse_bytes(text: str) -> int:
    """Read an amount such as 512M, 1.5G or 2GiB. Units are powers of 1,024."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*([KMGT]?)(?:I?B)?", text.strip().upper())
    if not match:
        raise AimedError(f"{text!r} is not an amount of memory; write it like 512M or 4G.")
    return int(float(match[1]) * UNITS[match[2]])


def format_bytes(amount: float) -> str:
    unit = next((unit for unit in "TGMK" if amount >= UNITS[unit]), "")
    scaled = amount / UNITS[unit]
    return f"{scaled:,.{1 if unit and scaled < 10 else 0}f} {unit}B"


@cache
def default_budget() -> int:
    """Return a safe share of the memory that this process may use."""
    import psutil

    limits = [psutil.virtual_memory().available, *_cgroup_limits()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            limits.append(address_space - process.memory_info().vms)
    return int(SAFE_SHARE * min(limits))


def _cgroup_limits() -> list[int]:
    """Return the limits of this process's control groups and of those above them."""
    membership = Path("/proc/self/cgroup")
    lines = membership.read_text().splitlines() if membership.exists() else []
    groups = [Path(line.split(":", 2)[2].lstrip("/")) for line in lines]
    files = {
        CGROUP_ROOT / controller / folder / name
        for group in groups
        for folder in (group, *group.parents)
        for controller, name in CGROUP_LIMITS
    }
    values = [file.read_text().strip() for file in files if file.exists()]
    return [int(value) for value in values if value.isdigit()]
