"""features.py READER AUDIO OUT: each file's mel magnitudes at the baseline's settings, saved."""
import functools
import os
import sys
import wave
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
import torch
import torchaudio

MEL = torchaudio.transforms.MelSpectrogram(
    16000, 2048, 2048, 256, 0, 8000, n_mels=128, power=1, window_fn=torch.hamming_window, wkwargs={"periodic": False}
)


def read_wave(path):
    """16-bit WAV only, but far quicker than torchaudio.load, which goes through FFmpeg."""
    with wave.open(str(path)) as file:
        samples = numpy.frombuffer(file.readframes(file.getnframes()), numpy.int16)
        channels = file.getnchannels()
        mono = sum(samples[channel::channels].astype(numpy.float32) for channel in range(channels))
        return torch.from_numpy(mono / numpy.float32(32768 * channels))[None], file.getframerate()


@functools.cache
def resampler(rate):
    """The default filter, which is much shorter than libsoxr's."""
    return torchaudio.transforms.Resample(rate, 16000)


def magnitudes(reader, path):
    """[time, mels]"""
    audio, rate = {"torchaudio": torchaudio.load, "wave": read_wave}[reader](path)
    return MEL(resampler(rate)(audio.mean(0))).T


def on_all_cores(work, items):
    """Several items get a core each, and a single one gets them all."""
    if len(items) == 1:
        return [work(items[0])]
    torch.set_num_threads(1)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(work, items))


def main(reader, audio, out):
    @torch.inference_mode()
    def extract(path):
        numpy.save(Path(out, path.stem), magnitudes(reader, path).numpy())

    on_all_cores(extract, sorted(Path(audio).iterdir()))


if __name__ == "__main__":
    main(*sys.argv[1:])
