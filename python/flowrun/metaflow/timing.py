"""What `@schedule` and `@trigger_on_finish` suggest to `flowrun schedule add`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any


def timing_of(given: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Takes the arguments of a flow's decorators, by the decorators' names."""
    trigger = given.get("trigger_on_finish", {})
    flows = trigger.get("flows") or ([trigger["flow"]] if "flow" in trigger else [])
    cron = _cron_of(given["schedule"]) if "schedule" in given else ""
    return {
        "cron": cron,
        "timezone": given["schedule"].get("timezone", "UTC") if cron else "",
        # A store has no projects and branches, so only the flow's own name counts.
        "after": [
            str(flow["name"] if isinstance(flow, Mapping) else flow).rpartition(".")[2]
            for flow in flows
        ],
    }


def _cron_of(schedule: Mapping[str, Any]) -> str:
    if schedule.get("cron"):
        return _from_aws(str(schedule["cron"]))
    for period in ("weekly", "hourly", "daily"):
        if schedule.get(period, period == "daily"):
            return "@" + period
    return ""


def _from_aws(cron: str) -> str:
    """AWS's form ends with a year, and counts weekdays from 1 for Sunday."""
    fields = cron.split()
    if len(fields) != 6 or fields[5] != "*":
        return cron
    weekdays = re.sub(r"(?<![/\d])\d", lambda day: str(int(day[0]) - 1), fields[4])
    return " ".join([*fields[:4], weekdays])
