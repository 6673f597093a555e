"""What the user asks of a training run."""

from pydantic import BaseModel, ConfigDict

DEFAULT_RECIPE = "cl-ditc"
DEFAULT_TEST_SHARE = 0.25


class Job(BaseModel):
    """The arguments of `bowdist train`, and the parameters of the training flow."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    source: str
    out: str
    recipe: str = DEFAULT_RECIPE
    words: int | None = None
    kernel: str | None = None
    changes: tuple[str, ...] = ()
    split: int | None = None
    seed: int = 0
    test_share: float = DEFAULT_TEST_SHARE
    cache: str | None = None
    workers: int | None = None
    scheduler: str | None = None
