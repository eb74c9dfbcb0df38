"""Small image sets and models with known answers, and a way to run a check on them."""

import pickle
import textwrap

import numpy as np

from trigpoint.adapters.interface import Context
from trigpoint.adapters.robustbench.adapter import ADAPTER
from trigpoint.adapters.workers.runner import open_runner

CHEAP = {"classifier": "net.py:build", "data": "images.npz", "threat_model": "Linf", "eps": 0.1, "attack": "apgd-ce"}


def settings_of(**changes):
    """A change to None leaves the key out."""
    given = {key: value for key, value in (CHEAP | changes).items() if value is not None}
    return ADAPTER.settings(tool="robustbench", **given)


def prepare(folder, **changes):
    return ADAPTER.prepare(settings_of(**changes), Context("vision", folder))


def measure(folder, baseline=None, replaying=None, said=None, **changes):
    settings, context = settings_of(**changes), Context("vision", folder, baseline, replaying=replaying)
    prepared = pickle.loads(pickle.dumps(ADAPTER.prepare(settings, context)))
    with open_runner(ADAPTER.lock_for(settings), 800, ([] if said is None else said).append) as runner:
        return ADAPTER.measure(settings, prepared.payload, context, runner)


def in_environment(folder, body):
    """Run the body of a worker in the tool's environment, in the folder."""
    script = folder / "script.py"
    head = f"import os\nos.chdir({str(folder)!r})\ndef work(request, progress):\n"
    script.write_text(head + textwrap.indent(textwrap.dedent(body), "    ") + "\n    return {'done': True}\n")
    with open_runner(ADAPTER.locks()[0], 800, print) as runner:
        return runner.run(script, {})


def figure(measured, metric, *group, by=None, **of):
    by = by or (("class",) if group else ())
    (found,) = [m for m in measured.measurements if (m.metric, m.by, m.group, m.of) == (metric, by, group, of)]
    return found


def hits(measured, metric, *group, **more):
    found = figure(measured, metric, *group, **more)
    return round(found.value * found.n)


def codes(measured):
    return {warning.code for warning in measured.warnings}


def stripes(classes=3, each=10, side=6):
    """Images in which row k is brighter than the rest by a margin, for class k, and each image's margin.

    The classifier of `write_net` takes each row's mean as a logit. So in Linf an image is robust exactly when its
    margin is over twice eps: at eps 0.1, six in ten.
    """
    y = np.repeat(np.arange(classes), each)
    margin = np.tile(np.linspace(0.05, 0.41, each), classes)
    x = np.full((len(y), 1, side, side), 102, np.uint8)
    x[np.arange(len(y)), 0, y] += np.rint(margin * 255).astype(np.uint8)[:, None]
    return x, y, margin


def write_stripes(folder, classes=3, **options):
    x, y, _ = stripes(classes, **options)
    np.savez(folder / "images.npz", x=x, y=y)
    write_net(folder, classes)
    return x, y


def write_net(folder, classes=3, before="pass", after="z", extra=""):
    (folder / "net.py").write_text(f"""\
import torch

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.tensor(20.0))
        {extra}

    def forward(self, x):
        {before}
        z = self.gain * x.mean(dim=(1, 3))[:, :{classes}]
        return {after}

def build():
    return Net()
""")
