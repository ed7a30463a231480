import { until } from '../helpers/cli.js';
import { CHART, ControlPlane } from './control-plane.js';

const GROUPS = {
  deployments: 'apis/apps/v1',
  statefulsets: 'apis/apps/v1',
  networkpolicies: 'apis/networking.k8s.io/v1',
  scaledobjects: 'apis/keda.sh/v1alpha1',
  servicemonitors: 'apis/monitoring.coreos.com/v1',
};

export function selects({ matchLabels = {}, matchExpressions = [] }, labels) {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values }) => operator === 'In' && values.includes(labels[key]))
  );
}

/** One that enforces the restricted Pod Security level. */
class Namespace {
  constructor(cluster, name) {
    Object.assign(this, { cluster, name });
  }

  call(method, path, body) {
    const group = GROUPS[path.split('/')[0]] ?? 'api/v1';
    return this.cluster.call(method, `/${group}/namespaces/${this.name}/${path}`, body);
  }

  get = (path) => this.call('GET', path);

  list = async (kind) => (await this.get(kind)).items;

  pods = (count) =>
    until(async () => {
      const pods = await this.list('pods');
      return pods.length === count && pods;
    }, `${count} pods`);

  async secret(name) {
    const { data } = await this.get(`secrets/${name}`);
    return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, atob(value)]));
  }

  deploy(values, { release = 'sedfleet', args = [] } = {}) {
    return this.cluster.helm(['upgrade', '--install', release, CHART, '--namespace', this.name, ...args], values);
  }
}

export async function startCluster() {
  const cluster = new ControlPlane();
  await cluster.start();
  await cluster.defineKind('keda.sh', 'v1alpha1', 'ScaledObject');
  await cluster.defineKind('monitoring.coreos.com', 'v1', 'ServiceMonitor');
  return cluster;
}

export async function createNamespace(cluster, name) {
  const labels = {
    'pod-security.kubernetes.io/enforce': 'restricted',
    'pod-security.kubernetes.io/warn': 'restricted',
  };
  await cluster.call('POST', '/api/v1/namespaces', { metadata: { name, labels } });
  const namespace = new Namespace(cluster, name);
  await until(() => namespace.get('serviceaccounts/default').catch(() => false), 'the controller manager');
  return namespace;
}
