"""onnxruntime-detect.py AUDIO MODEL: what `sedfleet detect` does, from the ONNX file that `sedfleet export` writes."""
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
import onnxruntime
import soundfile
import soxr

FRAMES, OVERLAP = 156, 39


def main(audio, model):
    paths = sorted(Path(audio).iterdir())
    cores = len(os.sched_getaffinity(0))
    # Several windows get a core each, and a single one gets them all.
    is_single = len(paths) == 1 and soundfile.info(paths[0]).duration <= 10
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores if is_single else 1
    session = onnxruntime.InferenceSession(model, options)
    about = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    rate, length, seconds, classes = (about[key] for key in ["sample_rate", "clip_samples", "frame_seconds", "classes"])
    hop = round(rate * seconds)
    rising = numpy.arange(1, FRAMES + 1, dtype=numpy.float32)[:, None]
    weights = numpy.minimum(numpy.minimum(rising, rising[::-1]), OVERLAP + 1)

    def detect(path, each=map):
        channels, file_rate = soundfile.read(path, dtype="int16", always_2d=True)
        mono = sum(channel.astype(numpy.float32) for channel in channels.T) / numpy.float32(32768 * channels.shape[1])
        samples = soxr.resample(mono, file_rate, rate)
        last = (len(samples) - length) // hop
        starts = [*range(0, last, FRAMES - OVERLAP), last]
        score = lambda start: session.run(["frames"], {"audio": samples[None, hop * start :][:, :length]})[0][0]
        sums, totals = (numpy.zeros((last + FRAMES, width), numpy.float32) for width in (len(classes), 1))
        for start, frames in zip(starts, each(score, starts)):
            sums[start : start + FRAMES] += weights * frames
            totals[start : start + FRAMES] += weights
        # A 7-frame median and a threshold of 0.5.
        above = numpy.pad(sums / totals > 0.5, [(3, 3), (0, 0)], "symmetric")
        active = numpy.lib.stride_tricks.sliding_window_view(above, 7, 0).sum(-1) > 3
        edges = numpy.argwhere(numpy.diff(numpy.pad(active.T, [(0, 0), (1, 1)])))
        return "".join(
            f"{path.name}\t{first * seconds:.3f}\t{end * seconds:.3f}\t{classes[column]}\n"
            for (column, first), (_, end) in zip(edges[::2], edges[1::2])
        )

    with ThreadPoolExecutor(cores) as pool:
        tables = [detect(paths[0], pool.map)] if len(paths) == 1 else pool.map(detect, paths)
        print("filename\tonset\toffset\tevent_label")
        print(*tables, sep="", end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
