// One clip: its spectrogram, and under it a lane for each class with the truth, the detections and the scores.
import type { RefObject, VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { ClipView, Span } from '../clip-api.js';
import { colour, percent, short } from './format.js';
import { Card, Problem } from './parts.js';
import { ask } from './session.js';

/** With more classes than this, only those with an event get a lane. */
const ALL_LANES = 16;

/** An audio element cannot send the key, so it gets the sound as a blob. */
function useSound(path?: string): { url?: string; error?: string } {
  const [sound, setSound] = useState<{ url?: string; error?: string }>({});
  useEffect(() => {
    setSound({});
    if (path === undefined) return;
    const leaving = new AbortController();
    let url = '';
    ask(`${path}/audio`, { signal: leaving.signal })
      .then(async (response) => setSound({ url: (url = URL.createObjectURL(await response.blob())) }))
      .catch(({ message }) => leaving.signal.aborted || setSound({ error: message }));
    return () => {
      leaving.abort();
      URL.revokeObjectURL(url);
    };
  }, [path]);
  return sound;
}

function Playhead({ audio, seconds }: { audio: RefObject<HTMLAudioElement | null>; seconds: number }): VNode {
  const [time, setTime] = useState(0);
  useEffect(() => {
    let frame = requestAnimationFrame(function follow() {
      setTime(audio.current?.currentTime ?? 0);
      frame = requestAnimationFrame(follow);
    });
    return () => cancelAnimationFrame(frame);
  }, []);
  return <i class="playhead" hidden={time === 0} style={{ left: percent(time / seconds) }} />;
}

function Lane({ clip, label, index }: { clip: ClipView; label: string; index: number }): VNode {
  const { seconds, scores, truth, detections } = clip;
  const values = scores[index]?.values ?? [];
  const outline = values.map((value, at) => `V${1 - value}H${at + 1}`).join('');
  const bars = (kind: string, spans: Span[]): VNode[] =>
    spans
      .filter((span) => span.label === label)
      .map(({ onset, offset }, at) => (
        <i
          key={at}
          class={kind}
          title={`${kind}: ${short(onset)} to ${short(offset)} s`}
          style={{ left: percent(onset / seconds), width: percent((Math.min(offset, seconds) - onset) / seconds) }}
        />
      ));
  const [real, found] = [bars('truth', truth), bars('detection', detections)];
  return (
    <div class="lane" aria-label={label}>
      <span class={real.length + found.length > 0 ? '' : 'note'} title={label}>
        {label}
      </span>
      <div style={{ color: colour(index) }}>
        <svg viewBox={`0 0 ${values.length || 1} 1`} preserveAspectRatio="none">
          <path d={`M0 1${outline}V1Z`} />
        </svg>
        {real}
        {found}
      </div>
    </div>
  );
}

function timeTicks(seconds: number): number[] {
  const step = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120].find((size) => seconds / size <= 12) ?? 300;
  return Array.from({ length: Math.floor(seconds / step) + 1 }, (_, tick) => tick * step);
}

export function Clip({ clip, path }: { clip: ClipView; path?: string }): VNode {
  const { name, seconds, spectrogram, scores, truth, detections } = clip;
  const sound = useSound(path);
  const audio = useRef<HTMLAudioElement>(null);
  const heard = new Set([...truth, ...detections].map(({ label }) => label));
  const labels = [...new Set([...scores.map(({ label }) => label), ...heard])];
  function seek({ currentTarget, clientX }: MouseEvent): void {
    const { left, width } = (currentTarget as Element).getBoundingClientRect();
    if (!sound.url || clientX < left) return;
    audio.current!.currentTime = (seconds * (clientX - left)) / width;
    audio.current!.play().catch(() => {});
  }
  const keys = ['truth', 'detection', 'score'].map((kind) => (
    <span class="key" key={kind}>
      <i class={`sample ${kind}`} />
      {kind}
    </span>
  ));
  return (
    <Card title={name} note="click to play from there" tools={keys}>
      <div class="timeline" onClick={seek}>
        <div class="spectrogram">
          <div>
            <img
              src={spectrogram.href}
              alt="Mel spectrogram"
              style={{ width: percent(spectrogram.seconds / seconds) }}
            />
          </div>
          {spectrogram.ticks.map(([hertz, place]) => (
            <small key={hertz} style={{ bottom: percent(place) }}>{`${hertz / 1000} kHz`}</small>
          ))}
        </div>
        {labels.map(
          (label, index) =>
            (labels.length <= ALL_LANES || heard.has(label)) && <Lane key={label} {...{ clip, label, index }} />,
        )}
        <div class="ruler">
          {timeTicks(seconds).map((time) => (
            <small key={time} style={{ left: percent(time / seconds) }}>{`${short(time)} s`}</small>
          ))}
        </div>
        <Playhead audio={audio} seconds={seconds} />
      </div>
      <audio key={sound.url} ref={audio} src={sound.url} controls />
      <Problem>{sound.error}</Problem>
    </Card>
  );
}
