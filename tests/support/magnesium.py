"""Deaths in 16 trials of magnesium after a heart attack (Egger, Davey Smith and Altman 2001), as
the R package metadat has them. The last trial, far the largest, found no benefit."""

import pandas as pd

TRIALS = pd.DataFrame(
    {
        "id": range(1, 17),
        "ai": [1, 9, 2, 1, 10, 1, 1, 0, 6, 1, 2, 5, 4, 90, 4, 2216],
        "n1i": [40, 135, 200, 48, 150, 59, 25, 22, 76, 27, 89, 23, 130, 1159, 107, 29011],
        "ci": [2, 23, 7, 1, 8, 9, 3, 1, 11, 7, 12, 13, 8, 118, 17, 2103],
        "n2i": [36, 135, 200, 46, 148, 56, 23, 21, 75, 27, 80, 33, 122, 1157, 108, 29039],
    }
)
KEYS = {
    "model": "normal",
    "group": "id",
    "measure": "log_odds_ratio",
    "treated": {"events": "ai", "trials": "n1i"},
    "control": {"events": "ci", "trials": "n2i"},
}
