"""Saves a run's network in a form that plain Keras loads."""

from collections.abc import Callable
from pathlib import Path

import keras

from lipschitz.commands import export_units
from lipschitz.commands.stored import require_generator, stored_networks
from lipschitz.data.space import Space
from lipschitz.errors import InputError
from lipschitz.store import files, outputs
from lipschitz.terminal import say
from lipschitz.training import categories
from lipschitz.training.adaptation import copy_layer, rewire
from lipschitz.training.gan import Gan

_MOST_RULES_NAMED = 10


def export(run: Path, out: Path, network: str) -> None:
    """Writes the generator, which gives the data's own units, or the critic, which takes them.

    The names of categories and classes, and the rules that it does not enforce, go beside it into
    NAME.columns.json.
    """
    key = outputs.columns_file(out)
    with stored_networks(run) as (gan, space), files.replacing_path(out) as path:
        if network == "generator":
            require_generator(gan, run)
        _plain_model(gan, space, network).save(path)
    if outputs.needs_columns_file(space):
        with key.replacing() as path:
            files.write_json(path, export_units.key(space))
        say(f"What the values in its rows stand for is in {key.path}")
    else:
        key.remove_if_ours(outputs.inputs_around(run))
    if network == "generator":
        _name_unenforced_rules(space)


def _name_unenforced_rules(space: Space) -> None:
    if not (rules := export_units.unenforced_rules(space)):
        return
    say("Note: an export draws no row again, so it does not enforce these rules:")
    for words in rules[:_MOST_RULES_NAMED]:
        say(f"  {words}.")
    if len(rules) > _MOST_RULES_NAMED:
        say(f"  And {len(rules) - _MOST_RULES_NAMED:,} more, which that file lists.")


def _plain_model(gan: Gan, space: Space, network: str) -> keras.Model:
    dtype, size = gan.training.dtype, gan.training.latent_size

    def plain(layer: keras.Layer) -> Callable:
        if hasattr(layer, "plain"):  # a wrapper that can say what it amounts to
            return layer.plain()
        module = type(layer).__module__.partition(".")[0]
        if module != "keras":
            say(f"Note: loading the layer {layer.name} will need its class, from {module}.")
        return copy_layer(layer, dtype, synchronized=False)

    labels = [keras.Input([space.class_count], dtype=dtype, name="labels")] * bool(space.classes)

    def apply(model: keras.Model, x: keras.KerasTensor) -> keras.KerasTensor:
        return rewire(model, [x, *labels] if labels else x, plain)

    if network == "generator":
        inputs = keras.Input([gan.latent_width], dtype=dtype, name="latents")
        if spans := space.one_hot_spans:
            x = apply(gan.final_generator, inputs[:, :size])
            x = keras.layers.Rescaling(1, space.prior_logits.tolist(), dtype=dtype)(x)
            x = categories.choose(x, inputs[:, size:], spans, soft=False)
        else:
            x = apply(gan.final_generator, inputs)
        result = export_units.to_data(x, space, dtype, *labels)
    else:
        if gan.is_wrapped:
            raise InputError(
                f"{type(gan.constraint).__name__} wraps the critic in code that plain Keras cannot "
                "hold, and without it the scores would be others. Export the generator instead."
            )
        inputs = keras.Input(export_units.row_shape(space), dtype=dtype, name="examples")
        result = apply(gan.critic, export_units.to_network(inputs, space, dtype))
    return keras.Model([inputs, *labels] if labels else inputs, result, name=network)
