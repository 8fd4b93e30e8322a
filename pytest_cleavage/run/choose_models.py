"""From the settings to the models of a run, each with its checkpoint and interpreter."""

import os
from dataclasses import replace

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.models.catalogue import registry
from pytest_cleavage.models.catalogue.checkpoints import with_checkpoints
from pytest_cleavage.models.spec import ModelSpec
from pytest_cleavage.run.settings import PathSetting, Settings


def choose_models(settings: Settings) -> list[ModelSpec]:
    known = registry.known_models(settings.root)
    models: dict[str, ModelSpec] = {}
    for text, folder, _ in settings.models:
        spec = registry.resolve(text, known, folder)
        if models.setdefault(spec.name, spec) != spec:
            raise CleavageError(f"Two models would share the baseline {spec.name}: rename one.")
    if not models:
        raise CleavageError(
            "Name a model with --cleavage-model, or cleavage_models in the ini file."
        )
    specs = [_with_python(spec, settings, known) for spec in models.values()]
    if not settings.checkpoints:
        return specs
    if len(specs) > 1:
        raise CleavageError(f"--cleavage-checkpoint needs one model, not {len(specs)}.")
    texts = [each.text for each in settings.checkpoints]
    return with_checkpoints(specs[0], texts, settings.checkpoints[0].folder)


def _with_python(spec: ModelSpec, settings: Settings, known: dict[str, ModelSpec]) -> ModelSpec:
    """The interpreter named for the model, for its family, in its table, or for all."""
    named: dict[str | None, PathSetting] = {}
    for given in settings.pythons:
        name, equals, path = given.text.partition("=")
        if not equals or os.sep in name:
            name, path = "", given.text
        elif name not in registry.families():
            name = registry.resolve(name, known, settings.models[0].folder).name
        named[name] = PathSetting(path, given.folder)
    in_table = PathSetting(spec.python, settings.root) if spec.python else None
    chosen = named.get(spec.name) or named.get(spec.family) or in_table or named.get("")
    return replace(spec, python=registry.interpreter(*chosen[:2])) if chosen else spec
