import multiprocessing
import subprocess
import sys

import gym  # isort: skip
from support import ADCE, FILE_URI, MEM2REG


def count_after(action):
    with gym.make("llvm-v0", benchmark=FILE_URI) as env:
        env.reset()
        return env.step(action, observation_spaces=["IrInstructionCount"])[0][0]


if __name__ == "__main__":
    for method in sys.argv[1:]:
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(method, pool.map(count_after, [MEM2REG, ADCE]), flush=True)
    code = "import compiler_gym.util.timer; print('subprocess', compiler_gym.__version__)"
    subprocess.run([sys.executable, "-c", code], check=True)
