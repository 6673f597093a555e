"""`bowdist predict`"""

import json
from typing import Annotated

from typer import Argument, Context, Exit, Option

from bowdist.cli.options import AsJson, Masks, ModelPath, Scheduler, TopLabels, Workers, job_of
from bowdist.cli.output import say, say_unreadable
from bowdist.pipeline.job import LabelJob


def predict(
    context: Context,
    model: ModelPath,
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Images, or folders of them.")],
    top: TopLabels = 1,
    as_json: AsJson = False,
    out: Annotated[str | None, Option(metavar="FILE.csv", help="Also write a table.")] = None,
    masks: Masks = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Name the class of each image, with its probability."""
    from bowdist.corpus.images import Skipped
    from bowdist.corpus.inspection import find_images
    from bowdist.corpus.table import ImageTable
    from bowdist.model.prediction_table import check_table_path, table_bytes
    from bowdist.pipeline import label
    from bowdist.store.outputs import write_output

    if out is not None:
        check_table_path(out)
    job = job_of(LabelJob, context, source="", out="")
    saved, answers = label.open_model(job), []
    for answer in label.predict(job, saved, ImageTable.of(find_images(paths))):
        answers.append(answer)
        if isinstance(answer, Skipped):
            say_unreadable("path", answer, as_json=as_json)
        elif as_json:
            ranked = [{"label": name, "score": score} for name, score in answer.top]
            doubt = {"unknown": answer.unknown, "familiarity": answer.familiarity}
            print(json.dumps({"path": answer.path, **ranked[0], "top": ranked, **doubt}))
        else:
            say(
                f"{answer.path}",
                *(it for name, score in answer.top for it in (name, f"{score:.3f}")),
            )
            if answer.unknown:
                say(f"unknown: {answer.path} is unlike the training images", err=True)
    if out is not None:
        write_output(out, table_bytes(answers, min(top, len(saved[1].classes))))
    if any(isinstance(answer, Skipped) for answer in answers):
        raise Exit(2)
