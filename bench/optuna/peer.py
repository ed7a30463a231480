"""Optuna's TPE, asked and told over standard input and output, so that the test functions are written only once.

It prints its version, and then for each study that it reads, one point a trial; each point is answered by its loss.
"""

import json
import sys
import warnings

import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
optuna.logging.set_verbosity(optuna.logging.ERROR)


def distribution(dimension):
    ((kind, numbers),) = dimension.items()
    if kind == "values":
        return CategoricalDistribution(numbers)
    make = IntDistribution if kind in ("int", "logInt") else FloatDistribution
    return make(*numbers, log=kind.startswith("log"))


def say(value):
    print(json.dumps(value), flush=True)


say(optuna.__version__)
while line := sys.stdin.readline():
    request = json.loads(line)
    space = {name: distribution(dimension) for name, dimension in request["space"].items()}
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=request["seed"], **request["options"]))
    for _ in range(request["trials"]):
        trial = study.ask(space)
        say(trial.params)
        study.tell(trial, float(sys.stdin.readline()))
