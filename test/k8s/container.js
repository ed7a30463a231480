// Runs a pod's container as a local process. Each mount becomes a folder and each address one on loopback, in its
// arguments and environment; nothing else is changed. A path that is on no volume is an error.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from '../helpers/files.js';

const IS_ROOT = process.getuid() === 0;

function writableFolder({ spec }) {
  const folder = scratch();
  if (IS_ROOT) chownSync(folder, spec.securityContext.runAsUser, spec.securityContext.fsGroup);
  return folder;
}

async function volumeFolder(volume, pod, { namespace, claims }) {
  if (volume.emptyDir) return writableFolder(pod);
  if (volume.persistentVolumeClaim) {
    const { claimName } = volume.persistentVolumeClaim;
    await namespace.get(`persistentvolumeclaims/${claimName}`);
    return (claims[claimName] ??= writableFolder(pod));
  }
  const { secretName, name, items, defaultMode } = volume.secret ?? volume.configMap;
  const data = secretName ? await namespace.secret(secretName) : (await namespace.get(`configmaps/${name}`)).data;
  const folder = scratch();
  for (const { key, path } of items ?? Object.keys(data).map((key) => ({ key, path: key }))) {
    writeFileSync(join(folder, path), data[key], { mode: defaultMode });
    if (IS_ROOT) chownSync(join(folder, path), 0, pod.spec.securityContext.fsGroup);
  }
  return folder;
}

async function valueFrom({ secretKeyRef, fieldRef, resourceFieldRef }, pod, namespace) {
  if (secretKeyRef) return (await namespace.secret(secretKeyRef.name))[secretKeyRef.key];
  const follow = (object, path) => path.split('.').reduce((value, key) => value[key], object);
  if (fieldRef) return follow(pod, fieldRef.fieldPath);
  const quantity = follow(pod.spec.containers[0].resources, resourceFieldRef.resource);
  return String(Math.ceil(parseInt(quantity) / (quantity.endsWith('m') ? 1000 : 1)));
}

const expand = (text, env) => text.replace(/\$\((\w+)\)/g, (reference, name) => env[name] ?? reference);

function localise(text, folders, hosts) {
  const onDisk = text.replace(/(?<=^|[=:])\/[^/:][^:]*/g, (path) => {
    const mount = Object.keys(folders).find((mountPath) => `${path}/`.startsWith(`${mountPath}/`));
    if (!mount) throw new Error(`${path} is on no volume`);
    return folders[mount] + path.slice(mount.length);
  });
  return onDisk.replace(/(?<=[=@]|\/\/)[\w.-]+(?=:\d|$(?<=0\.0\.0\.0))/g, (host) => {
    if (!hosts[host]) throw new Error(`${host} is no Service`);
    return hosts[host];
  });
}

/** `node` has the namespace, the image, the claims' folders and the hosts' addresses. */
export async function startContainer(pod, node) {
  const [{ command = node.image.entrypoint, args, env: variables, volumeMounts }] = pod.spec.containers;
  const folders = { ...node.image.folders };
  for (const { name, mountPath, subPath = '' } of volumeMounts) {
    const volume = pod.spec.volumes.find((volume) => volume.name === name);
    folders[mountPath] = join(await volumeFolder(volume, pod, node), subPath);
  }
  const own = {};
  for (const { name, value, valueFrom: source } of variables) {
    own[name] = source ? await valueFrom(source, pod, node.namespace) : expand(value, own);
  }
  const local = (text) => localise(text, folders, node.hosts);
  // NATS uses neither the image's cache nor its /tmp.
  const inherited = command === node.image.entrypoint ? node.image.env : { PATH: node.image.env.PATH };
  const env = Object.entries({ ...inherited, ...own }).map(([name, value]) => [name, local(value)]);
  const [program, ...rest] = [...command, ...args].map((text) => local(expand(text, own)));
  const { runAsUser: uid, runAsGroup: gid } = pod.spec.securityContext;
  const child = spawn(program, rest, { cwd: '/', env: Object.fromEntries(env), ...(IS_ROOT && { uid, gid }) });
  const container = { child, folders, log: '', exit: undefined };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (container.log += text));
  container.ended = once(child, 'close').then(([code, signal]) => (container.exit = code ?? signal));
  return container;
}
