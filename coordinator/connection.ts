// To one of a coordinator's services. Each call outlasts lost messages, and a restart once the coordinator has answered.
import { setTimeout as sleep } from 'node:timers/promises';
import { status, type CallOptions, type Client, type Metadata, type ServiceError } from '@grpc/grpc-js';
import { ExplainedError, messageOf } from '../shared/errors.js';
import { authorised, dial, insist, throwIfRefused } from '../shared/rpc/client.js';
import { isSocket, type Endpoint } from '../shared/rpc/endpoint.js';

const RETRY_MILLISECONDS = 500;

export type Done<Response> = (error: ServiceError | null, response?: Response) => void;

export abstract class Connection<Stub extends Client> {
  protected abstract readonly Service: Parameters<typeof dial<Stub>>[0];
  /** The wait for a reply, before a call is made again. */
  protected abstract readonly patienceMilliseconds: number;
  protected reached = false;
  private stub?: Stub;

  /** `log` hears when the coordinator is lost. */
  constructor(
    protected readonly endpoint: Endpoint,
    private readonly log: (message: string) => void = () => {},
  ) {}

  close(): void {
    this.stub?.close();
    this.stub = undefined;
  }

  protected async connect(): Promise<Stub> {
    if (this.stub) return this.stub;
    const stub = await dial(this.Service, this.endpoint);
    // Another call may have dialled meanwhile.
    return (this.stub ??= stub);
  }

  /** Throws unless it is worth trying again. A private socket does not come back. */
  protected async recover(error: unknown, told: boolean): Promise<void> {
    const { endpoint } = this;
    const { code, details } = error as ServiceError;
    throwIfRefused(error, endpoint);
    if (code === status.INTERNAL && !/RST_STREAM/.test(details)) {
      throw new ExplainedError(`the coordinator failed: ${details}`);
    }
    this.close();
    if (!this.reached || isSocket(endpoint.address)) {
      throw new ExplainedError(`cannot reach the coordinator at ${endpoint.address}: ${details ?? messageOf(error)}`);
    }
    if (!told) this.log(`Waiting for ${endpoint.address} to come back`);
    await sleep(RETRY_MILLISECONDS);
  }

  protected async persist<Result>(use: (stub: Stub) => Promise<Result>): Promise<Result> {
    for (let lost = false; ; lost = true) {
      try {
        const stub = await this.connect();
        this.reached = true;
        return await use(stub);
      } catch (error) {
        await this.recover(error, lost);
      }
    }
  }

  protected call<Response>(
    start: (stub: Stub, metadata: Metadata, options: CallOptions, done: Done<Response>) => void,
  ): Promise<Response> {
    const metadata = authorised(this.endpoint);
    return this.persist((stub) =>
      insist<Response>(this.patienceMilliseconds, (...rest) => start(stub, metadata, ...rest)),
    );
  }
}
