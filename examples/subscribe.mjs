// node subscribe.mjs HOST:PORT [TOKEN] prints each trial's result, from the oldest that the server has.
import { connect } from 'nats';

const [servers, token] = process.argv.slice(2);
const connection = await connect({ servers, token });
const consumer = await connection.jetstream().consumers.get('SEDFLEET_V1', { filterSubjects: 'sedfleet.v1.*.trial' });
for await (const message of await consumer.consume()) {
  const { run, trial, state, metrics } = message.json();
  if (state === 'finished') console.log(`sweep ${run}, trial ${trial}: ${metrics.objective}`);
}
