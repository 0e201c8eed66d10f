"""Bringing the state folder of an earlier release to the present format."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from seqflock.jobs.folder import StateFolder
from seqflock.jobs.manifest import Manifest
from seqflock.jobs.points import RestorePoint
from seqflock.settings import Settings

if TYPE_CHECKING:
    from seqflock.operators.plan import Plan

# Runs a bounded job to its end. It takes a function that builds the job, and the path or URI of a point to restore.
Launch = Callable[[Callable[[Any], None], str], None]


def adjusted_settings(settings: Settings, manifest: Manifest) -> Settings:
    """The settings under which the stored job goes on."""
    return settings


def prepare(
    plan: "Plan", manifest: Manifest, folder: StateFolder, point: RestorePoint | None, launch: Launch
) -> "Plan":
    """The plan under which the stored job goes on. It is called just before the job is submitted."""
    return plan
