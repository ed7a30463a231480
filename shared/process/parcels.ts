// Node's channel to a child copies a large array five times. Float32Arrays go round it, through a file in memory that
// both processes hold open, and the message says where they lie.
import { readSync, writeSync } from 'node:fs';
import { bytesOf } from '../bytes.js';

/** The child's descriptors, after its standard streams and its channel. */
export const [REQUEST_PARCELS, REPLY_PARCELS] = [4, 5];

interface Parcel {
  parcelAt: number;
  length: number;
}

/** Looks into plain objects, but not into lists: those hold plans, which are long and have no tensors. */
function mapFields(value: unknown, change: (field: unknown) => unknown): unknown {
  if ((value as object | undefined)?.constructor !== Object) return value;
  return Object.fromEntries(Object.entries(value as object).map(([name, field]) => [name, change(field)]));
}

export class ParcelFile {
  private end = 0;

  constructor(readonly descriptor: number) {}

  /** Only once the other side has unpacked everything. */
  rewind(): void {
    this.end = 0;
  }

  pack(value: unknown): unknown {
    if (!(value instanceof Float32Array)) return mapFields(value, (field) => this.pack(field));
    const parcel: Parcel = { parcelAt: this.end, length: value.length };
    this.end += writeSync(this.descriptor, bytesOf(value), 0, value.byteLength, this.end);
    return parcel;
  }

  unpack(value: unknown): unknown {
    const { parcelAt, length } = (value ?? {}) as Parcel;
    if (parcelAt === undefined) return mapFields(value, (field) => this.unpack(field));
    const floats = new Float32Array(Buffer.allocUnsafeSlow(4 * length).buffer);
    if (readSync(this.descriptor, floats, 0, 4 * length, parcelAt) !== 4 * length) {
      throw new Error('a tensor was cut short');
    }
    return floats;
  }
}
