"""Training on a schedule, from one process that stays running."""

import posixpath
import re

from bowdist_flows.training import train_flow
from prefect import serve
from prefect.schedules import Cron, Schedule
from prefect.types.entrypoint import EntrypointType

from bowdist.errors import InputError
from bowdist.pipeline.job import TrainJob
from bowdist.storage.addresses import address_of
from bowdist.store.keys import digest


def parse_schedule(cron: str, timezone: str) -> Schedule:
    try:
        return Cron(cron, timezone=timezone)
    except ValueError as error:
        raise InputError(f"--cron {cron!r} in {timezone} is no schedule: {error}") from error


def serve_training(job: TrainJob, schedule: Schedule) -> None:
    """One run at a time. The same RUN always gets the same deployment."""
    address = address_of(job.out)
    name = re.sub(r"[^\w.]+", "-", posixpath.basename(address), flags=re.ASCII)
    deployment = train_flow.to_deployment(
        f"{name}-{digest(address)[:6]}",
        schedule=schedule,
        parameters={"job": job.model_dump(mode="json")},
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    serve(deployment, limit=1, print_starting_message=False)
