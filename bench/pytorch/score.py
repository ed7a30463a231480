"""score.py TRUTH DURATIONS SCORES: exact PSDS1 and PSDS2 by sed_scores_eval, on every core. The tables are read once."""
import json
import os
import sys

from sed_scores_eval import intersection_based, io

truth, durations, folder = sys.argv[1:]
shared = dict(
    scores=io.read_sed_scores(folder),
    ground_truth=truth,
    audio_durations=durations,
    alpha_st=1,
    unit_of_time="hour",
    max_efpr=100,
    num_jobs=len(os.sched_getaffinity(0)),
)
scenarios = {
    "psds1": dict(dtc_threshold=0.7, gtc_threshold=0.7),
    "psds2": dict(dtc_threshold=0.1, gtc_threshold=0.1, cttc_threshold=0.3, alpha_ct=0.5),
}
print(json.dumps({name: intersection_based.psds(**shared, **own)[0] for name, own in scenarios.items()}))
