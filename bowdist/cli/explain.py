"""`bowdist explain`"""

from pathlib import PurePath
from typing import Annotated

from typer import Argument, Option

from bowdist.cli.options import Masks, ModelPath
from bowdist.cli.output import say


def explain(
    model: ModelPath,
    image: Annotated[str, Argument(metavar="IMAGE")],
    out: Annotated[
        str | None, Option(metavar="FILE.png", help="[default: NAME-explained.png, here]")
    ] = None,
    label: Annotated[
        str | None, Option(metavar="CLASS", help="The class to explain. [default: the likeliest]")
    ] = None,
    masks: Masks = None,
) -> None:
    """Draw which regions of an image speak for its predicted class, and which against."""
    from bowdist.api.trained import load
    from bowdist.report.saving import check_picture_path, save_picture

    out = f"{PurePath(image).stem}-explained.png" if out is None else out
    check_picture_path(out)
    explanation = load(model, masks=masks).explain(image, label)
    save_picture(out, explanation.draw())
    say(image, explanation.label, f"{explanation.score:.3f}", out)
