import shutil
from pathlib import Path

from absl import flags
from compiler_gym.datasets import FilesDataset
from compiler_gym.envs import LlvmEnv
from compiler_gym.leaderboard.llvm_instcount import eval_llvm_instcount_policy
from support import FILE_URI, SAMPLE

flags.DEFINE_integer("action", 0, "What the policy does.")
Path("own").mkdir(exist_ok=True)
for name in "abc":
    shutil.copy(SAMPLE, Path("own", name))
construct = LlvmEnv.__init__


def construct_offline(self, *arguments, **keywords):
    construct(self, *arguments, **{**keywords, "benchmark": FILE_URI})
    self.datasets["own-v0"] = FilesDataset(
        Path("own"), name="benchmark://own-v0", description="", license=""
    )


LlvmEnv.__init__ = construct_offline
eval_llvm_instcount_policy(lambda env: env.step(flags.FLAGS.action))
raise AssertionError("the evaluation ends the program")
