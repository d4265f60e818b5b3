"""Bambi as a user calls it, from data.csv to groups.csv: bambi_fit.py FORMULA FAMILY."""

import sys

import bambi
import numpy as np
import pandas as pd

bambi.config["SPARSE_DOT"] = True  # without it, large factors are far slower
fit = bambi.Model(sys.argv[1], pd.read_csv("data.csv"), family=sys.argv[2]).fit()
parts = [v.to_numpy().reshape(*v.shape[:2], -1) for v in fit.posterior.data_vars.values()]
draws = np.concatenate(parts, axis=2).transpose(2, 0, 1)
pd.DataFrame(np.quantile(draws, [0.025, 0.5, 0.975], axis=(1, 2)).T).to_csv("groups.csv")
np.savetxt("shape.txt", draws.shape)
draws.tofile("draws.bin")
