// Stands in for the scheduler, the kubelet and kube-proxy, for one namespace on a node without a GPU. It restarts
// nothing: a container that ends unasked, or fails its liveness probe, is the test's failure.
import { randomInt } from 'node:crypto';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { startContainer } from './container.js';
import { selects } from './namespace.js';

const portOf = ({ spec }, name) => spec.containers[0].ports.find((port) => port.name === name).containerPort;

export class Node {
  /** By uid, those that have ended too. */
  pods = new Map();
  /** Each Service's address on loopback, by name. */
  hosts = {};
  proxies = [];
  subnet = `127.${randomInt(1, 255)}.${randomInt(256)}`;
  addresses = 0;

  constructor(namespace, image, claims = {}) {
    Object.assign(this, { namespace, image, claims });
    process.on('exit', () => this.pods.forEach(({ child }) => child.kill('SIGKILL')));
    /** Rejects at the first failure. */
    this.running = (async () => {
      for (; !this.stopped; await sleep(200)) await this.sync();
    })();
  }

  newAddress = () => `${this.subnet}.${++this.addresses}`;

  ready = (labels) =>
    [...this.pods.values()].filter(
      ({ pod, isReady }) => isReady && selects({ matchLabels: labels }, pod.metadata.labels),
    );

  async sync() {
    // Pods are listed first, as Helm creates their Services before them.
    const pods = await this.namespace.list('pods');
    for (const service of await this.namespace.list('services')) {
      this.hosts[service.metadata.name] ??= this.proxy(service);
    }
    for (const pod of pods) {
      const running = this.pods.get(pod.metadata.uid);
      if (!running) await this.start(pod);
      else if (pod.metadata.deletionTimestamp) running.terminated ??= this.terminate(running, pod.metadata);
      else await this.probe(running);
    }
  }

  proxy({ spec }) {
    const address = this.newAddress();
    for (const { port, targetPort } of spec.ports) {
      const server = createServer({ noDelay: true }, (socket) => {
        const [target] = this.ready(spec.selector);
        if (!target) return socket.destroy();
        const upstream = connect({ host: target.address, port: portOf(target.pod, targetPort), noDelay: true });
        pipeline(socket, upstream, socket, () => {});
      });
      this.proxies.push(server.listen(port, address));
    }
    return address;
  }

  async start(pod) {
    const { name, uid } = pod.metadata;
    if (pod.spec.containers[0].resources.limits['nvidia.com/gpu']) return;
    await this.namespace.call('POST', `pods/${name}/binding`, { metadata: { name }, target: { name: 'stand-in' } });
    const address = this.newAddress();
    const container = await startContainer(pod, {
      ...this,
      hosts: { ...this.hosts, '0.0.0.0': address, '127.0.0.1': address },
    });
    this.pods.set(uid, Object.assign(container, { pod, name, address, isReady: false }));
  }

  get({ pod, address }, { port, path }) {
    return fetch(`http://${address}:${portOf(pod, port)}${path}`);
  }

  async probe(running) {
    const passes = async (probe) => {
      const response = await this.get(running, running.pod.spec.containers[0][probe].httpGet).catch(() => {});
      await response?.arrayBuffer();
      return Boolean(response?.ok);
    };
    const fail = (what) => Promise.reject(new Error(`${running.name} ${what}:\n${running.log}`));
    if (running.exit !== undefined) return fail(`ended with ${running.exit}`);
    if (!(running.hasStarted ||= await passes('startupProbe'))) return;
    if (!(await passes('livenessProbe'))) return fail('failed its liveness probe');
    const isReady = await passes('readinessProbe');
    if (isReady === running.isReady) return;
    running.isReady = isReady;
    const status = { phase: 'Running', conditions: [{ type: 'Ready', status: isReady ? 'True' : 'False' }] };
    await this.namespace.call('PATCH', `pods/${running.name}/status`, { status });
  }

  async terminate(running, { name, deletionGracePeriodSeconds }) {
    running.isReady = false;
    running.child.kill('SIGTERM');
    const deadline = setTimeout(() => running.child.kill('SIGKILL'), 1000 * deletionGracePeriodSeconds);
    await running.ended;
    clearTimeout(deadline);
    await this.namespace.call('DELETE', `pods/${name}?gracePeriodSeconds=0`);
  }

  async stop() {
    this.stopped = true;
    await this.running.catch(() => {});
    for (const server of this.proxies) server.close();
    for (const { child } of this.pods.values()) child.kill('SIGKILL');
    await Promise.all([...this.pods.values()].map(({ ended, terminated }) => terminated ?? ended));
  }
}
