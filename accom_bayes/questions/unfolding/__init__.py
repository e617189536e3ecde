"""The parts of `dynamics`: decay, lasting shift, drift and adoption."""
