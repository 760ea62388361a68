"""`experiments.gpu` with a tiny model and corpus. test_everyday runs this."""

import sys
from dataclasses import replace

from experiments import gpu
from transformer_lab.data import phrasebook
from transformer_lab.data.corpora import Corpus
from transformer_lab.models import TransformerConfig
from transformer_lab.training import RECIPES, loop

if __name__ == "__main__":
    pairs = [each.pair for each in phrasebook.generate(400, max_length=7)]
    gpu.load_corpus = lambda name: Corpus(pairs[20:], pairs[:20])
    tiny = TransformerConfig(500, 32, 2, 64, 1, 1, dropout=0.0)
    RECIPES["everyday"] = replace(RECIPES["everyday"], model=tiny)
    if "--interrupt" in sys.argv:
        # Make the time run out in the first step, however slow the machine.
        sys.argv[sys.argv.index("--interrupt")] = "--minutes=60"
        timer, step, alarms = gpu.threading.Timer, loop.training_step, []

        def remembered(*arguments):
            alarms.append(timer(*arguments))
            return alarms[0]

        def step_until_the_alarm(*arguments):
            assert 3000 < alarms[0].interval <= 3600
            alarms[0].function(*alarms[0].args)
            return step(*arguments)

        gpu.threading.Timer, loop.training_step = (
            remembered,
            step_until_the_alarm,
        )
    gpu.main()
