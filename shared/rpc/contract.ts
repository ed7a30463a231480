import { loadPackageDefinition, type ChannelOptions } from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';
import type { ProtoGrpcType } from '../../proto/generated/sedfleet.js';
import { packagePath } from '../paths.js';

// The same options as the generated types, so that a step 0 or an empty list never arrives as undefined.
const definition = loadSync(packagePath('proto/sedfleet.proto'), { defaults: true, oneofs: true, longs: Number });

export const services = (loadPackageDefinition(definition) as unknown as ProtoGrpcType).sedfleet.v1;

/** What a peer may send before it must wait: several gradients. */
export const WINDOW_BYTES = 2 ** 25;

export const CHANNEL_OPTIONS: ChannelOptions = {
  'grpc.max_receive_message_length': 2 ** 30,
  // A frozen or cut-off peer closes no socket; only pings find it.
  'grpc.keepalive_time_ms': 5000,
  'grpc.keepalive_timeout_ms': 20_000,
  'grpc.enable_channelz': 0,
};
