"""The commands that list what the package offers: models and recipes."""

from typing import Any

from keras_deepconv.cli.commands.command import Command, Operands, calls
from keras_deepconv.cli.flags.training import recipe_groups
from keras_deepconv.cli.output import Result
from keras_deepconv.cli.results.catalog import models_result, recipes_result
from keras_deepconv.dispatch import recipes


def _recipes(names: list[str], **changes: Any) -> Result:
    chosen = [recipes.find_recipe(name) for name in names or recipes.RECIPES]
    return recipes_result([recipe.replace(**changes) for recipe in chosen])


MODELS = Command(
    "List the networks and their published weights.",
    "models --format=json",
    calls("list_models", models_result),
)

RECIPES = Command(
    "Print training recipes. As JSON, one recipe makes a file for --recipe.",
    "recipes finetune --epochs=20 --format=json > my_recipe.json",
    _recipes,
    optional=recipe_groups({}),
    operands=Operands("NAME", "The recipes to print. By default, all of them.", required=False),
)
