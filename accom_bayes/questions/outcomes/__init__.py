"""The parts of `outcome`: the outcome and controls, and each conversation's alignment."""
