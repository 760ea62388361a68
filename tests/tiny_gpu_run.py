"""`experiments.gpu` with a tiny model. test_everyday runs this."""

import sys
from dataclasses import replace

from experiments import gpu
from transformer_lab.models import TransformerConfig
from transformer_lab.training import RECIPES, loop

if __name__ == "__main__":
    tiny = TransformerConfig(500, 32, 2, 64, 1, 1, dropout=0.0)
    RECIPES["general"] = replace(RECIPES["general"], model=tiny)
    small = replace(gpu.ON_GPU.settings, batch_tokens=512)
    gpu.ON_GPU = replace(gpu.ON_GPU, model=tiny, settings=small)
    if "--interrupt" in sys.argv:
        # Make the time run out in the first step, however slow the machine.
        sys.argv[sys.argv.index("--interrupt")] = "--minutes=60"
        timer, step, alarms = gpu.threading.Timer, loop.training_step, []

        def remembered(*arguments):
            alarms.append(timer(*arguments))
            return alarms[0]

        def step_until_the_alarm(*arguments):
            for alarm in alarms:  # none yet while the steps are being timed
                assert 3000 < alarm.interval <= 3600
                alarm.function(*alarm.args)
            return step(*arguments)

        gpu.threading.Timer, loop.training_step = (
            remembered,
            step_until_the_alarm,
        )
    gpu.main()
