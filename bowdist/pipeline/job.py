"""What users ask for: the arguments of the commands, and the parameters of the flows."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from bowdist.errors import refuse_credentials

DEFAULT_RECIPE = "cl-ditc"
DEFAULT_TEST_SHARE = 0.25


class ClusterJob(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    source: str
    out: str
    workers: int | None = Field(None, ge=1)
    scheduler: str | None = None

    @field_validator("*")
    @classmethod
    def _keep_secrets_out(cls, value: Any) -> Any:
        """Prefect stores a flow's parameters."""
        refuse_credentials(str(value))
        return value


class Job(ClusterJob):
    """Of `bowdist train`."""

    recipe: str = DEFAULT_RECIPE
    words: int | None = None
    kernel: str | None = None
    changes: tuple[str, ...] = ()
    split: int | None = None
    seed: int = Field(0, ge=0)
    test_share: float = DEFAULT_TEST_SHARE
    cache: str | None = None
    keep_codebook: bool = False
    store_descriptors: bool = True


class LabelJob(ClusterJob):
    """Of `bowdist label`."""

    model: str
    top: int = Field(1, ge=1)
    masks: str | None = None


class IndexJob(ClusterJob):
    """Of `bowdist index`."""

    model: str | None = None
