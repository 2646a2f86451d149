"""Scoring a policy as CompilerGym's leaderboard does."""
