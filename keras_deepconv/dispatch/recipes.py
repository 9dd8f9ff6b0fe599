"""Finds the recipe of any kind of model. Imports no TensorFlow."""

import os

from keras_deepconv.detection.recipes import RECIPES
from keras_deepconv.training.recipes import Recipe, read_recipe


def find_recipe(recipe: Recipe | str | os.PathLike[str]) -> Recipe:
    """Finds a recipe by its name, or reads it from a file that `Recipe.save` wrote.

    Args:
        recipe: A name that `keras-deepconv recipes` lists, or a JSON file. A `Recipe` is returned
            as it is.

    Returns:
        The recipe.

    Raises:
        UsageError: If there is no such recipe, or its file cannot be read.

    Example:
        >>> keras_deepconv.find_recipe("vgg").batch_size
        256
    """
    return read_recipe(recipe, RECIPES)
