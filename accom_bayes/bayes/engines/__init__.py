"""The two ways to sample a model: with its group effects integrated out, or through Bambi."""

from accom_bayes.bayes.engines import compile_folder

compile_folder.provide()
