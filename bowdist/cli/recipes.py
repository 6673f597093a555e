"""`bowdist recipes`"""

from typing import Annotated

from typer import Argument


def recipes(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="A recipe to print.")] = None,
) -> None:
    """List the built-in recipes, or print one as TOML to edit and pass to --recipe."""
    from bowdist.recipes.loading import built_in_recipes, heading_of, spell_out

    if name is not None:
        print(spell_out(name), end="")
        return
    for built_in in built_in_recipes():
        print(f"{built_in:<17}{heading_of(built_in)[0].removeprefix('# ')}")
