"""The helpers that scripts import from compiler_gym.util."""
