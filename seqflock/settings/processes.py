"""The settings of process clustering."""

from typing import Annotated, Literal

from msgspec import Meta

from seqflock.settings.checked import Checked

LONGEST_HALF_LIFE = 2**29  # Counts always fade at least this fast, which keeps them within int32.


class ProcessSettings(Checked, kw_only=True, frozen=True):
    exact: Annotated[bool, Meta(description="The paper's distance on the values as given. Keeps every sample.")] = False
    algorithm: Annotated[
        Literal["refined", "paper", "offline"],
        Meta(description="Algorithm 2, refined or with the paper's weights. Offline is Algorithm 1."),
    ] = "refined"
    counting: Annotated[
        Literal["auto", "joint"],
        Meta(description="Auto learns what sets the sequences apart. Joint is the paper's distance, bounded."),
    ] = "auto"
    half_life: Annotated[
        int,
        Meta(ge=0, le=LONGEST_HALF_LIFE, description="Samples after which a sequence's counts weigh half. 0 is off."),
    ] = 0

    @property
    def joint(self) -> bool:
        """The paper's distance and its weights are defined on joint words."""
        return self.counting == "joint" or self.exact or self.algorithm != "refined"

    def __post_init__(self) -> None:
        if self.half_life and (self.exact or self.half_life < 64):
            raise ValueError("half_life must be at least 64 samples, and does not go with exact")
