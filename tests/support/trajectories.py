"""Running the engine and the statement side by side."""

import copy

import toys
from statement import Statement, stages_of
from toys import attack_on

# Few copies show as much as many.
SMALL = {
    "vt.samples": 2, "emi.samples": 3, "pgn.samples": 2, "mef.samples": 2, "ops.samples": 2,
    "ssa.copies": 2, "sia.copies": 4, "bsr.copies": 2, "decowa.copies": 2, "ops.copies": 4,
    "fia.probes": 3, "rpa.probes": 4, "naa.probes": 3, "safer.probes": 3, "bfa.probes": 2,
    "ila.iterations": 2, "rap.steps": 2,
}  # fmt: skip


def settings_for(method, **more):
    stages = stages_of(method)
    settings = {"seed": 11} if "fgsm" in stages else {"seed": 11, "iterations": 3}
    settings |= {key: value for key, value in SMALL.items() if key.split(".")[0] in stages}
    if "rap" in stages:
        settings["rap.start"] = int("rap-ls" in method)
    return settings | more


def engine(pairs, data, method, targeted, settings, observer=None):
    chosen = {"method": method, "targeted": targeted, "device": "cpu", "precision": "fp32"}
    chosen |= {key: value for key, value in settings.items() if key != "module"}
    return attack_on([pair.rap for pair in pairs], data, chosen)(data, observer)


def state(pairs, data, index, stages, targeted, settings):
    def models():
        return [copy.deepcopy(pair.torch).double() for pair in pairs]

    return Statement(models, data, index, stages, targeted, settings)


def agreement(method, targeted, settings, pairs=None, data=None, stages=None, images=(0, 3)):
    """The share of bytes on which whole trajectories end alike."""
    pairs, data = pairs or [toys.toy()], data or toys.images(5)
    ours = engine(pairs, data, method, targeted, settings)
    stages = stages_of(method) if stages is None else stages
    theirs = [state(pairs, data, i, stages, targeted, settings).run() for i in images]
    assert (ours != data.pixels).mean() > 0.3
    return (ours[list(images)] == theirs).mean()
